-- These keep `stored`, whichever statement or program changes a row, and cost no round trip.

CREATE FUNCTION count_content() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO stored
    VALUES (COALESCE(OLD.server, NEW.server), COALESCE(length(NEW.body), 0) - COALESCE(length(OLD.body), 0))
    ON CONFLICT (server) DO UPDATE SET bytes = stored.bytes + excluded.bytes;
    RETURN NULL;
END $$;
CREATE TRIGGER content_counted AFTER INSERT OR UPDATE OF body OR DELETE ON contents
    FOR EACH ROW EXECUTE FUNCTION count_content();

CREATE FUNCTION count_flight() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO stored
    VALUES (COALESCE(OLD.server, NEW.server), COALESCE(NEW.weight, 0) - COALESCE(OLD.weight, 0))
    ON CONFLICT (server) DO UPDATE SET bytes = stored.bytes + excluded.bytes;
    RETURN NULL;
END $$;
CREATE TRIGGER flight_added AFTER INSERT ON flights
    FOR EACH ROW WHEN (NEW.weight <> 0) EXECUTE FUNCTION count_flight();
CREATE TRIGGER flight_changed AFTER UPDATE OF weight ON flights
    FOR EACH ROW WHEN (NEW.weight <> OLD.weight) EXECUTE FUNCTION count_flight();
CREATE TRIGGER flight_removed AFTER DELETE ON flights
    FOR EACH ROW WHEN (OLD.weight <> 0) EXECUTE FUNCTION count_flight();

-- These fill and keep `stretches`.

INSERT INTO stretches
SELECT seq / 256, min(time), max(time), string_agg(DISTINCT event, ','), string_agg(DISTINCT server, ','),
    string_agg(DISTINCT principal, ','), bool_or(detail LIKE '%"approval":%')
FROM receipts GROUP BY seq / 256 HAVING max(seq) % 256 = 255;

CREATE FUNCTION add_stretch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO stretches
    SELECT NEW.seq / 256, min(time), max(time), string_agg(DISTINCT event, ','), string_agg(DISTINCT server, ','),
        string_agg(DISTINCT principal, ','), bool_or(detail LIKE '%"approval":%')
    FROM receipts WHERE seq BETWEEN NEW.seq - 255 AND NEW.seq;
    RETURN NULL;
END $$;
CREATE TRIGGER stretch_filled AFTER INSERT ON receipts
    FOR EACH ROW WHEN (NEW.seq % 256 = 255) EXECUTE FUNCTION add_stretch();

CREATE FUNCTION remove_stretch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM stretches WHERE number = OLD.seq / 256;
    RETURN NULL;
END $$;
CREATE TRIGGER stretch_purged AFTER DELETE ON receipts
    FOR EACH ROW WHEN (OLD.seq % 256 = 255) EXECUTE FUNCTION remove_stretch();
