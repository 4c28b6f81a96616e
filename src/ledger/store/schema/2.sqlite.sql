-- These keep `stored`, whichever statement or program changes a row.

CREATE TRIGGER content_added AFTER INSERT ON contents BEGIN
    INSERT INTO stored VALUES (NEW.server, length(NEW.body))
    ON CONFLICT (server) DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER content_changed AFTER UPDATE OF body ON contents BEGIN
    UPDATE stored SET bytes = bytes + length(NEW.body) - length(OLD.body) WHERE server = OLD.server;
END;
CREATE TRIGGER content_removed AFTER DELETE ON contents BEGIN
    UPDATE stored SET bytes = bytes - length(OLD.body) WHERE server = OLD.server;
END;

CREATE TRIGGER flight_added AFTER INSERT ON flights WHEN NEW.weight <> 0 BEGIN
    INSERT INTO stored VALUES (NEW.server, NEW.weight)
    ON CONFLICT (server) DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER flight_changed AFTER UPDATE OF weight ON flights WHEN NEW.weight <> OLD.weight BEGIN
    INSERT INTO stored VALUES (OLD.server, NEW.weight - OLD.weight)
    ON CONFLICT (server) DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER flight_removed AFTER DELETE ON flights WHEN OLD.weight <> 0 BEGIN
    UPDATE stored SET bytes = bytes - OLD.weight WHERE server = OLD.server;
END;

-- These fill and keep `stretches`.

INSERT INTO stretches
SELECT seq / 256, min(time), max(time), group_concat(DISTINCT event), group_concat(DISTINCT server),
    group_concat(DISTINCT principal), max(detail LIKE '%"approval":%')
FROM receipts GROUP BY seq / 256 HAVING max(seq) % 256 = 255;

CREATE TRIGGER stretch_filled AFTER INSERT ON receipts WHEN NEW.seq % 256 = 255 BEGIN
    INSERT INTO stretches
    SELECT NEW.seq / 256, min(time), max(time), group_concat(DISTINCT event), group_concat(DISTINCT server),
        group_concat(DISTINCT principal), max(detail LIKE '%"approval":%')
    FROM receipts WHERE seq BETWEEN NEW.seq - 255 AND NEW.seq;
END;
CREATE TRIGGER stretch_purged AFTER DELETE ON receipts WHEN OLD.seq % 256 = 255 BEGIN
    DELETE FROM stretches WHERE number = OLD.seq / 256;
END;
