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
CREATE TABLE device_counts (
	user_id TEXT NOT NULL,
	day TEXT NOT NULL,
	counter TEXT NOT NULL,
	name TEXT NOT NULL,
	total BIGINT NOT NULL,
	PRIMARY KEY (user_id, day, counter, name),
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
	seq BIGINT NOT NULL, rewinds INTEGER DEFAULT '0' NOT NULL,
	PRIMARY KEY (user_id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE identities (
	issuer TEXT NOT NULL,
	subject TEXT NOT NULL,
	user_id TEXT NOT NULL,
	PRIMARY KEY (issuer, subject),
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
	size BIGINT NOT NULL, layer TEXT DEFAULT 'notes' NOT NULL,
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
	text TEXT NOT NULL, details TEXT DEFAULT '{}' NOT NULL,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE once_replaced (
	pk INTEGER NOT NULL,
	PRIMARY KEY (pk),
	FOREIGN KEY(pk) REFERENCES memories (pk) ON DELETE CASCADE
);
CREATE TABLE project_moves (
	user_id TEXT NOT NULL,
	source TEXT NOT NULL,
	target TEXT NOT NULL,
	at TEXT NOT NULL,
	lasting BOOLEAN NOT NULL,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE repeats (
	user_id TEXT NOT NULL,
	id TEXT NOT NULL,
	survivor TEXT NOT NULL,
	revision BIGINT NOT NULL, said_at TEXT,
	PRIMARY KEY (user_id, id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE team_auto_shares (
	user_id TEXT NOT NULL,
	team_id TEXT NOT NULL,
	project TEXT NOT NULL,
	since TEXT NOT NULL,
	PRIMARY KEY (user_id, team_id, project),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE,
	FOREIGN KEY(team_id) REFERENCES teams (id) ON DELETE CASCADE
);
CREATE TABLE team_events (
	pk INTEGER NOT NULL,
	team_id TEXT NOT NULL,
	share TEXT,
	at TEXT NOT NULL,
	who TEXT NOT NULL,
	what TEXT NOT NULL,
	PRIMARY KEY (pk),
	FOREIGN KEY(team_id) REFERENCES teams (id) ON DELETE CASCADE
);
CREATE TABLE team_hidden (
	pk INTEGER NOT NULL,
	user_id TEXT NOT NULL,
	by_choice BOOLEAN NOT NULL,
	PRIMARY KEY (pk, user_id),
	FOREIGN KEY(pk) REFERENCES memories (pk) ON DELETE CASCADE,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE team_members (
	user_id TEXT NOT NULL,
	team_id TEXT NOT NULL,
	is_maintainer BOOLEAN NOT NULL,
	by_group BOOLEAN NOT NULL,
	PRIMARY KEY (user_id, team_id),
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE,
	FOREIGN KEY(team_id) REFERENCES teams (id) ON DELETE CASCADE
);
CREATE TABLE team_shares (
	id TEXT NOT NULL,
	team_id TEXT NOT NULL,
	author_id TEXT,
	origin TEXT NOT NULL,
	state TEXT NOT NULL,
	copy TEXT,
	origin_digest TEXT NOT NULL,
	origin_replaced BOOLEAN NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(team_id) REFERENCES teams (id) ON DELETE CASCADE,
	FOREIGN KEY(author_id) REFERENCES users (id) ON DELETE SET NULL
);
CREATE TABLE teams (
	id TEXT NOT NULL,
	name TEXT NOT NULL,
	needs_approval BOOLEAN NOT NULL,
	member_group TEXT,
	maintainer_group TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(id) REFERENCES users (id) ON DELETE CASCADE,
	UNIQUE (name)
);
CREATE TABLE tombstones (
	user_id TEXT NOT NULL,
	id TEXT NOT NULL,
	seq BIGINT NOT NULL, expired BOOLEAN DEFAULT 0 NOT NULL,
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
CREATE TABLE uses (
	pk INTEGER NOT NULL,
	days INTEGER NOT NULL,
	last_day TEXT NOT NULL,
	PRIMARY KEY (pk),
	FOREIGN KEY(pk) REFERENCES memories (pk) ON DELETE CASCADE
);
CREATE TABLE withdrawals (
	user_id TEXT NOT NULL,
	at TEXT NOT NULL,
	bank TEXT NOT NULL,
	project TEXT,
	fingerprints TEXT NOT NULL,
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE INDEX index_entries_by_generation ON index_entries (generation, space);
CREATE INDEX index_entries_by_gist ON index_entries (space, gist);
CREATE UNIQUE INDEX index_entries_by_memory ON index_entries (pk);
CREATE INDEX index_entries_by_space ON index_entries (space, generation, id);
CREATE INDEX index_entries_by_thread ON index_entries (thread, place);
CREATE UNIQUE INDEX index_spaces_by_place ON index_spaces (user_id, bank, scope, project, layer);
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
CREATE INDEX project_moves_by_user ON project_moves (user_id);
CREATE INDEX repeats_by_survivor ON repeats (user_id, survivor);
CREATE INDEX team_events_by_share ON team_events (share);
CREATE INDEX team_events_by_team ON team_events (team_id, pk);
CREATE INDEX team_members_by_team ON team_members (team_id);
CREATE INDEX team_shares_by_copy ON team_shares (copy);
CREATE UNIQUE INDEX team_shares_by_origin ON team_shares (author_id, origin, team_id);
CREATE INDEX team_shares_by_state ON team_shares (team_id, state);
CREATE INDEX tombstones_by_seq ON tombstones (user_id, seq);
CREATE INDEX withdrawals_by_time ON withdrawals (user_id, at);
INSERT INTO alembic_version VALUES ('0009');
INSERT INTO connections VALUES ('78b2662f8f112211', '', '3774ba3b593cda09b7f88c2d5fbb5b6b97b5db3b6cb0af8b3b36acc4a14d529c', NULL, '2026-12-31T23:54:45.628Z', '2026-12-31T23:54:45.646Z');
INSERT INTO device_counts VALUES ('f849193368143967', '2026-12-31', '0123abcd', 'blocked', 2);
INSERT INTO devices VALUES ('78b2662f8f112211', 'f849193368143967', 'test machine', '2026-12-31T23:54:45.602Z');
INSERT INTO feeds VALUES ('f849193368143967', 7, 0);
INSERT INTO index_entries VALUES (1, 1, 1, 0, 4909312240945504473, NULL, NULL, 'instal npm');
INSERT INTO index_entries VALUES (2, 2, 1, 0, -6279387828014452157, NULL, NULL, 'move npm pnpm');
INSERT INTO index_entries VALUES (3, 3, 2, 0, 2185901074181951420, NULL, NULL, 'never forc push forcepush');
INSERT INTO index_entries VALUES (4, 4, 3, 0, 8160125168324121316, 8718437072434468052, 1, 'goal 修复 round bug');
INSERT INTO index_spaces VALUES (1, 'f849193368143967', '', 'project', 'git.test/shop', 2, 'notes');
INSERT INTO index_spaces VALUES (2, 'f849193368143967', 'work', 'personal', '', 1, 'notes');
INSERT INTO index_spaces VALUES (3, 'f849193368143967', '', 'project', 'git.test/shop', 1, 'history');
INSERT INTO index_state VALUES (1, '1.3.3.2.1', '', 1);
DELETE FROM index_terms_config;
INSERT INTO index_terms_config VALUES ('version', 4);
DELETE FROM index_terms_data;
INSERT INTO index_terms_data VALUES (1, X'040D');
INSERT INTO index_terms_data VALUES (10, X'000000000105050005010101020101030101040101050101');
INSERT INTO index_terms_data VALUES (137438953473, X'000000320B303178313430656664623902030861313334356232620101040761616238653736010308656633653337373802040D0C0A');
INSERT INTO index_terms_data VALUES (274877906945, X'000000300B30327831613235613231300305063830643332340303083566336131363634030308623533306430343803040D090B');
INSERT INTO index_terms_data VALUES (412316860417, X'000000310B3033783335386362663134040308633565656561333404030866353766396466660404076364636562326504040D0B0B');
INSERT INTO index_terms_data VALUES (549755813889, X'0000001C0B3034783533326136373434050308623066613634313105040D');
INSERT INTO index_terms_data VALUES (687194767361, X'0000001E0B30347835333261363734340500030862306661363431310500040E');
DELETE FROM index_terms_docsize;
INSERT INTO index_terms_docsize VALUES (1, X'02');
INSERT INTO index_terms_docsize VALUES (2, X'03');
INSERT INTO index_terms_docsize VALUES (3, X'04');
INSERT INTO index_terms_docsize VALUES (4, X'04');
DELETE FROM index_terms_idx;
INSERT INTO index_terms_idx VALUES (1, X'', 2);
INSERT INTO index_terms_idx VALUES (2, X'', 2);
INSERT INTO index_terms_idx VALUES (3, X'', 2);
INSERT INTO index_terms_idx VALUES (4, X'', 2);
INSERT INTO index_terms_idx VALUES (5, X'', 2);
INSERT INTO instance VALUES ('1135805ebd2d4591', NULL, 0);
INSERT INTO memories VALUES (1, 'f849193368143967', 'p8f521yqbe1x', 'npm', 'note', 'project', 'git.test/shop', '', NULL, NULL, '2026-12-31T23:54:45.646Z', '2026-12-31T23:54:45.646Z', 'b5tk1m4zpda7', 0, 1, 0, 1, '
manual
scope:project
project:git.test/shop
', 'We install with npm.', '{}');
INSERT INTO memories VALUES (2, 'f849193368143967', 'b5tk1m4zpda7', 'pnpm', 'note', 'project', 'git.test/shop', '', 'cursor', NULL, '2026-12-31T23:54:45.646Z', '2026-12-31T23:54:45.646Z', NULL, 0, 3, 0, 0, '
source:user
scope:project
project:git.test/shop
', 'We moved from npm to pnpm.', '{"confirmations": 1, "confirmed_at": "2026-12-31T23:54:45.646Z"}');
INSERT INTO memories VALUES (3, 'f849193368143967', 'y96vsch9pss0', 'rule', 'rule', 'personal', NULL, 'work', NULL, NULL, '2026-12-31T23:54:45.646Z', '2026-12-31T23:54:45.646Z', NULL, 0, 4, 0, 0, '
manual
scope:personal
', 'Never force-push.', '{}');
INSERT INTO memories VALUES (4, 'f849193368143967', '5ktfdd6ys4p2', 'summary', 'summary', 'project', 'git.test/shop', '', NULL, 's', '2026-12-31T23:54:45.646Z', '2026-12-31T23:54:45.646Z', NULL, 3, 5, 0, 0, '
manual
scope:project
project:git.test/shop
', 'Goal: 修复 the rounding bug.', '{}');
INSERT INTO once_replaced VALUES (1);
INSERT INTO repeats VALUES ('f849193368143967', '3gr470pzkcjs', 'b5tk1m4zpda7', 0, NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('memories', 5);
INSERT INTO sqlite_sequence VALUES ('index_spaces', 4);
INSERT INTO sqlite_sequence VALUES ('index_entries', 5);
INSERT INTO tombstones VALUES ('f849193368143967', 'da1vk4gf9335', 7, 0);
INSERT INTO users VALUES ('f849193368143967', 'ada', NULL, '2026-12-31T23:54:45.598Z');
INSERT INTO withdrawals VALUES ('f849193368143967', '2026-12-31T23:54:45.844Z', '', NULL, '[{"words": [25617, 26436], "values": [], "keys": ["edcc863c42f3"], "note": "da1vk4gf9335", "sources": [], "quotes": [], "gone": [], "added": [], "left_words": [], "left_keys": []}]');
COMMIT;
