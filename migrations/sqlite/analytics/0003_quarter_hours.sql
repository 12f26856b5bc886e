-- A row of `click_hours` that is not on the hour holds a quarter of it, and is dated by the quarter's middle.
DROP VIEW IF EXISTS click_hourly;
CREATE VIEW click_hourly AS
SELECT lower(format('%s-%s-%s-%s-%s', hex(substr(link_id, 1, 4)), hex(substr(link_id, 5, 2)),
           hex(substr(link_id, 7, 2)), hex(substr(link_id, 9, 2)), hex(substr(link_id, 11)))) AS link_id,
       strftime('%Y-%m-%dT%H:00:00Z', starts_at / 1000, 'unixepoch') AS hour,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       sum(cell.value) AS clicks
FROM click_hours, json_each(cells) AS cell
GROUP BY 1, 2, 3, 4;
