-- A row of `click_hours` that is not on the hour holds a quarter of it, and is dated by the quarter's middle.
CREATE OR REPLACE VIEW click_hourly AS
SELECT link_id,
       to_timestamp(starts_at / 3600000 * 3600) AS hour,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       CAST(sum(CAST(cell.value AS BIGINT)) AS BIGINT) AS clicks
FROM click_hours, json_each_text(CAST(cells AS JSON)) AS cell
GROUP BY 1, 2, 3, 4;
