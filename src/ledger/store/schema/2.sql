-- A process of 0.1.0 reads the format only when it connects, and it knows no blocks or quorums. Every
-- transaction in which it writes names one of these four columns, so without them it can write nothing.
ALTER TABLE flights RENAME COLUMN record TO state;
ALTER TABLE outbox RENAME COLUMN notice TO event;
ALTER TABLE negotiations RENAME COLUMN expires TO keep_until;
ALTER TABLE usage RENAME COLUMN asks TO total;

CREATE INDEX flights_by_session ON flights (session);
CREATE INDEX negotiations_by_expiry ON negotiations (keep_until);

-- What each server has in `contents` and `flights`. Triggers keep the totals.
CREATE TABLE stored (server TEXT PRIMARY KEY, bytes BIGINT NOT NULL) WITHOUT ROWID;

-- `weight` is what the record counts in `stored`.
ALTER TABLE flights ADD COLUMN server TEXT NOT NULL DEFAULT '';
ALTER TABLE flights ADD COLUMN weight BIGINT NOT NULL DEFAULT 0;
UPDATE flights SET server = COALESCE((SELECT server FROM sessions WHERE sessions.id = flights.session), '');

-- The ids of a flight and of its receipts start with the same time.
ALTER TABLE contents ADD COLUMN server TEXT NOT NULL DEFAULT '';
UPDATE contents SET server = COALESCE((
    SELECT server FROM receipts
    WHERE id > 'rct_' || substr(flight, 5, 11) AND id < 'rct_' || substr(flight, 5, 11) || '~'
    ORDER BY id LIMIT 1
), '');
INSERT INTO stored SELECT server, sum(length(body)) FROM contents GROUP BY server;

-- The time from which a flight's caller counts as having left.
ALTER TABLE flights ADD COLUMN parked_from BIGINT;
-- Whether it is a tool call that has become a task. Such a flight is not among its session's `open_asks`.
ALTER TABLE flights ADD COLUMN is_task BOOLEAN NOT NULL DEFAULT FALSE;

-- A session's budget starts anew 30 minutes after `sampled`, its last admitted sampling. `budget` names the one
-- that was then in force, where that is not the session's first.
ALTER TABLE sessions ADD COLUMN sampled BIGINT;
ALTER TABLE sessions ADD COLUMN budget TEXT;
UPDATE sessions SET sampled = ends - 1800000;

-- The part of an account's total that open asks have reserved, and may give back.
ALTER TABLE spend ADD COLUMN reserved_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE spend ADD COLUMN reserved_usd BIGINT NOT NULL DEFAULT 0;

-- Emergency stops. `target` names the server and the principal that one covers.
CREATE TABLE blocks (target TEXT PRIMARY KEY, record TEXT NOT NULL);

-- The digest of each cookie that a sign-in through the OpenID issuer was given.
CREATE TABLE sign_ins (cookie TEXT PRIMARY KEY, keep_until BIGINT NOT NULL) WITHOUT ROWID;

-- The browsers that have signed out of the inbox, for as long as one of their cookies could still be sent.
CREATE TABLE sign_outs (browser TEXT PRIMARY KEY, keep_until BIGINT NOT NULL) WITHOUT ROWID;

-- Every server that a process on this ledger has stood before, whether or not it has ever asked for anything.
CREATE TABLE servers (name TEXT PRIMARY KEY);
INSERT INTO servers SELECT server FROM usage UNION SELECT server FROM sessions;

-- How many calls were given a task's id, and have not been told that it is over.
CREATE TABLE tasks (task TEXT PRIMARY KEY, callers BIGINT NOT NULL, keep_until BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX tasks_by_expiry ON tasks (keep_until);

-- The last definition seen of each tool, and when it was first seen. `reported` is the last one that a receipt
-- called a change, and `observed` says that one has recorded that the tool would have been hidden.
CREATE TABLE tools (
    server TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    seen BIGINT NOT NULL,
    reported TEXT,
    reported_at BIGINT,
    observed BOOLEAN NOT NULL,
    definition BLOB NOT NULL,
    PRIMARY KEY (server, name)
);

-- The definition that each tool is held to, and the time of the receipt that says so.
CREATE TABLE pins (
    server TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    since BIGINT NOT NULL,
    definition BLOB NOT NULL,
    PRIMARY KEY (server, name)
);

-- The servers whose pinning is over. From then on, only a person pins a tool of theirs.
CREATE TABLE pinned_servers (server TEXT PRIMARY KEY);

-- What an event says if it is about no approval. Its `approval` is then an id of its own.
ALTER TABLE outbox ADD COLUMN record TEXT;

-- The Ed25519 signature of `hash`, in base64.
ALTER TABLE receipts ADD COLUMN signature TEXT;
-- A flight numbers its asks' receipts. So an earlier copy of its row, which is rightly signed, cannot be put back
-- to release a call again: the receipt of that would have the id of one that exists.
CREATE UNIQUE INDEX signed_receipts_by_id ON receipts (id) WHERE signature IS NOT NULL;

-- What is in each full stretch of 256 receipts, whose `number` is their `seq / 256`. Triggers keep it.
-- A reader skips the stretches that cannot have what it wants. An index would do that too, but it would add to every
-- ask's commit and bytes. The lists are joined by commas, and `has_approvals` is whether any receipt names one.
CREATE TABLE stretches (
    number INTEGER PRIMARY KEY,
    earliest TEXT NOT NULL,
    latest TEXT NOT NULL,
    events TEXT NOT NULL,
    servers TEXT,
    principals TEXT,
    has_approvals BOOLEAN NOT NULL
);

-- The host that last connected to each server.
CREATE TABLE hosts (server TEXT PRIMARY KEY, record TEXT NOT NULL);

-- The time, in microseconds, at which each rate's bucket will be full again.
CREATE TABLE rates (bucket TEXT PRIMARY KEY, full_at BIGINT NOT NULL) WITHOUT ROWID;
