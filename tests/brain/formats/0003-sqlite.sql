BEGIN;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
CREATE TABLE allowances (
	user_id TEXT NOT NULL,
	clear_at_ms BIGINT NOT NULL,
	PRIMARY KEY (user_id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE attempts (
	subject_hash TEXT NOT NULL,
	spent INTEGER NOT NULL,
	expires_at DOUBLE NOT NULL,
	PRIMARY KEY (subject_hash)
);
CREATE TABLE connections (
	device_id TEXT NOT NULL,
	tool TEXT NOT NULL,
	token_hash TEXT,
	revoked_at TEXT,
	last_used_at TEXT,
	last_capture_at TEXT,
	PRIMARY KEY (device_id, tool),
	FOREIGN KEY(device_id) REFERENCES devices (id) ON DELETE CASCADE,
	UNIQUE (token_hash)
);
CREATE TABLE device_codes (
	code_hash TEXT NOT NULL,
	user_code TEXT NOT NULL,
	label TEXT NOT NULL,
	tool TEXT,
	device_id TEXT,
	restore_tool TEXT,
	address TEXT NOT NULL,
	expires_at DOUBLE NOT NULL,
	poll_interval INTEGER NOT NULL,
	polled_at DOUBLE,
	user_id TEXT,
	approved BOOLEAN,
	PRIMARY KEY (code_hash),
	UNIQUE (user_code),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE devices (
	id TEXT NOT NULL,
	user_id TEXT NOT NULL,
	label TEXT NOT NULL,
	created_at TEXT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE feeds (
	user_id TEXT NOT NULL,
	seq BIGINT NOT NULL,
	PRIMARY KEY (user_id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE index_entries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	pk INTEGER NOT NULL,
	space INTEGER NOT NULL,
	generation INTEGER NOT NULL,
	gist BIGINT NOT NULL,
	thread BIGINT,
	place INTEGER,
	terms TEXT NOT NULL,
	FOREIGN KEY(pk) REFERENCES memories (pk) ON DELETE CASCADE,
	FOREIGN KEY(space) REFERENCES index_spaces (id) ON DELETE CASCADE
);
CREATE TABLE index_spaces (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	user_id TEXT NOT NULL,
	bank TEXT NOT NULL,
	scope TEXT NOT NULL,
	project TEXT NOT NULL,
	history BOOLEAN NOT NULL,
	size BIGINT NOT NULL,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE index_state (
	id INTEGER NOT NULL,
	terms_version TEXT NOT NULL,
	model TEXT NOT NULL,
	generation INTEGER NOT NULL,
	PRIMARY KEY (id)
);
CREATE VIRTUAL TABLE index_terms USING fts5(terms, content='', detail=none, tokenize='ascii');
CREATE TABLE index_vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL REFERENCES index_entries (id) ON DELETE CASCADE, space INTEGER NOT NULL, vector BLOB NOT NULL);
CREATE TABLE instance (
	epoch TEXT NOT NULL,
	checked_at TEXT,
	purges_owed INTEGER NOT NULL,
	PRIMARY KEY (epoch)
);
CREATE TABLE logins (
	secret_hash TEXT NOT NULL,
	user_id TEXT NOT NULL,
	is_link BOOLEAN NOT NULL,
	expires_at DOUBLE NOT NULL,
	PRIMARY KEY (secret_hash),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE memories (
	pk INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	user_id TEXT NOT NULL,
	id TEXT NOT NULL,
	client_id TEXT NOT NULL,
	kind TEXT NOT NULL,
	scope TEXT NOT NULL,
	project TEXT,
	bank TEXT NOT NULL,
	tool TEXT,
	session TEXT,
	stated_at TEXT NOT NULL,
	created_at TEXT NOT NULL,
	replaced_by TEXT,
	revision BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	edited BOOLEAN NOT NULL,
	restored BOOLEAN NOT NULL,
	tags TEXT NOT NULL,
	text TEXT NOT NULL,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE once_replaced (
	pk INTEGER NOT NULL,
	PRIMARY KEY (pk),
	FOREIGN KEY(pk) REFERENCES memories (pk) ON DELETE CASCADE
);
CREATE TABLE repeats (
	user_id TEXT NOT NULL,
	id TEXT NOT NULL,
	survivor TEXT NOT NULL,
	revision BIGINT NOT NULL,
	PRIMARY KEY (user_id, id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE tombstones (
	user_id TEXT NOT NULL,
	id TEXT NOT NULL,
	seq BIGINT NOT NULL,
	PRIMARY KEY (user_id, id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE users (
	id TEXT NOT NULL,
	name TEXT NOT NULL,
	password_hash TEXT,
	created_at TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (name)
);
CREATE INDEX index_entries_by_generation ON index_entries (generation, space);
CREATE INDEX index_entries_by_gist ON index_entries (space, gist);
CREATE UNIQUE INDEX index_entries_by_memory ON index_entries (pk);
CREATE INDEX index_entries_by_space ON index_entries (space, generation, id);
CREATE INDEX index_entries_by_thread ON index_entries (thread, place);
CREATE UNIQUE INDEX index_spaces_by_place ON index_spaces (user_id, bank, scope, project, history);
CREATE INDEX index_vectors_by_entry ON index_vectors (entry);
CREATE INDEX index_vectors_by_space ON index_vectors (space);
CREATE INDEX ix_attempts_expires_at ON attempts (expires_at);
CREATE INDEX ix_device_codes_expires_at ON device_codes (expires_at);
CREATE INDEX ix_devices_user_id ON devices (user_id);
CREATE INDEX ix_logins_expires_at ON logins (expires_at);
CREATE UNIQUE INDEX memories_by_id ON memories (user_id, id);
CREATE INDEX memories_by_place ON memories (user_id, project, kind, stated_at, pk, bank);
CREATE INDEX memories_by_seq ON memories (user_id, seq);
CREATE INDEX memories_by_session ON memories (user_id, session, stated_at);
CREATE INDEX memories_by_successor ON memories (user_id, replaced_by) WHERE replaced_by IS NOT NULL;
CREATE INDEX memories_by_time ON memories (user_id, stated_at, pk, bank);
CREATE INDEX repeats_by_survivor ON repeats (user_id, survivor);
CREATE INDEX tombstones_by_seq ON tombstones (user_id, seq);
INSERT INTO alembic_version VALUES ('0003');
INSERT INTO connections VALUES ('a0d58fabb2da28aa', '', '3774ba3b593cda09b7f88c2d5fbb5b6b97b5db3b6cb0af8b3b36acc4a14d529c', NULL, '2026-12-25T12:40:44.140Z', '2026-12-25T12:40:44.560Z');
INSERT INTO devices VALUES ('a0d58fabb2da28aa', '2fbe24528716e2ee', 'test machine', '2026-12-25T12:40:44.073Z');
INSERT INTO feeds VALUES ('2fbe24528716e2ee', 6);
INSERT INTO index_entries VALUES (1, 1, 1, 0, 4909312240945504473, NULL, NULL, 'instal npm');
INSERT INTO index_entries VALUES (2, 2, 1, 0, -6279387828014452157, NULL, NULL, 'mov npm pnpm');
INSERT INTO index_entries VALUES (3, 3, 2, 0, 2185901074181951420, NULL, NULL, 'never forc push forcepush');
INSERT INTO index_entries VALUES (4, 4, 3, 0, 8160125168324121316, 8718437072434468052, 1, 'goal 修复 round bug');
INSERT INTO index_spaces VALUES (1, '2fbe24528716e2ee', '', 'project', 'git.test/shop', 0, 2);
INSERT INTO index_spaces VALUES (2, '2fbe24528716e2ee', 'work', 'personal', '', 0, 1);
INSERT INTO index_spaces VALUES (3, '2fbe24528716e2ee', '', 'project', 'git.test/shop', 1, 1);
INSERT INTO index_state VALUES (1, '1.1', '', 1);
DELETE FROM index_terms_config;
INSERT INTO index_terms_config VALUES ('version', 4);
DELETE FROM index_terms_data;
INSERT INTO index_terms_data VALUES (1, X'040D');
INSERT INTO index_terms_data VALUES (10, X'0000000002010500000001060101');
INSERT INTO index_terms_data VALUES (824633720833, X'0000006309303178696E7374616C0103036D6F760203036E706D01010304706E706D0201063278666F726303070565707573680303056E65766572030304707573680301053378627567040304676F616C040305726F756E64040306E4BFAEE5A48D04040B06070709080807080708');
DELETE FROM index_terms_docsize;
INSERT INTO index_terms_docsize VALUES (1, X'02');
INSERT INTO index_terms_docsize VALUES (2, X'03');
INSERT INTO index_terms_docsize VALUES (3, X'04');
INSERT INTO index_terms_docsize VALUES (4, X'04');
DELETE FROM index_terms_idx;
INSERT INTO index_terms_idx VALUES (6, X'', 2);
INSERT INTO instance VALUES ('1ed1247692a55d1c', NULL, 0);
INSERT INTO memories VALUES (1, '2fbe24528716e2ee', 'p8f521yqbe1x', 'npm', 'note', 'project', 'git.test/shop', '', NULL, NULL, '2026-12-25T12:40:44.141Z', '2026-12-25T12:40:44.141Z', 'b5tk1m4zpda7', 0, 1, 0, 1, '
manual
scope:project
project:git.test/shop
', 'We install with npm.');
INSERT INTO memories VALUES (2, '2fbe24528716e2ee', 'b5tk1m4zpda7', 'pnpm', 'note', 'project', 'git.test/shop', '', 'cursor', NULL, '2026-12-25T12:40:44.141Z', '2026-12-25T12:40:44.141Z', NULL, 0, 2, 0, 0, '
source:user
scope:project
project:git.test/shop
', 'We moved from npm to pnpm.');
INSERT INTO memories VALUES (3, '2fbe24528716e2ee', 'y96vsch9pss0', 'rule', 'rule', 'personal', NULL, 'work', NULL, NULL, '2026-12-25T12:40:44.141Z', '2026-12-25T12:40:44.141Z', NULL, 0, 3, 0, 0, '
manual
scope:personal
', 'Never force-push.');
INSERT INTO memories VALUES (4, '2fbe24528716e2ee', '5ktfdd6ys4p2', 'summary', 'summary', 'project', 'git.test/shop', '', NULL, 's', '2026-12-25T12:40:44.141Z', '2026-12-25T12:40:44.141Z', NULL, 3, 4, 0, 0, '
manual
scope:project
project:git.test/shop
', 'Goal: 修复 the rounding bug.');
INSERT INTO once_replaced VALUES (1);
INSERT INTO repeats VALUES ('2fbe24528716e2ee', '3gr470pzkcjs', 'b5tk1m4zpda7', 0);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('memories', 5);
INSERT INTO sqlite_sequence VALUES ('index_spaces', 4);
INSERT INTO sqlite_sequence VALUES ('index_entries', 5);
INSERT INTO tombstones VALUES ('2fbe24528716e2ee', 'da1vk4gf9335', 6);
INSERT INTO users VALUES ('2fbe24528716e2ee', 'ada', NULL, '2026-12-25T12:40:44.052Z');
COMMIT;
