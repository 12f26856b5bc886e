-- How a sign-in was made: `token`, `provider`, `password`, or `second_factor` for a password with a code.
ALTER TABLE sign_ins ADD COLUMN way TEXT NOT NULL DEFAULT 'password';

-- Earlier ones show it indirectly. The provider's last 12 hours, and adding a second factor ends a person's sign-ins.
UPDATE sign_ins SET way = 'second_factor' WHERE holder IN (SELECT person_id FROM second_factors);
UPDATE sign_ins SET way = 'provider' WHERE expires_at - created_at = 43200000;
UPDATE sign_ins SET way = 'token' WHERE holder NOT LIKE 'user-%';
