SELECT pg_catalog.set_config('search_path', '', false);
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
COMMENT ON EXTENSION vector IS 'vector data type and ivfflat and hnsw access methods';
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.allowances (
    user_id text NOT NULL,
    clear_at_ms bigint NOT NULL
);
CREATE TABLE public.attempts (
    subject_hash text NOT NULL,
    spent integer NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.connections (
    device_id text NOT NULL,
    tool text NOT NULL,
    token_hash text,
    revoked_at text,
    last_used_at text,
    last_capture_at text
);
CREATE TABLE public.device_codes (
    code_hash text NOT NULL,
    user_code text NOT NULL,
    label text NOT NULL,
    tool text,
    device_id text,
    restore_tool text,
    address text NOT NULL,
    expires_at double precision NOT NULL,
    poll_interval integer NOT NULL,
    polled_at double precision,
    user_id text,
    approved boolean
);
CREATE TABLE public.device_counts (
    user_id text NOT NULL,
    day text NOT NULL,
    counter text NOT NULL,
    name text NOT NULL,
    total bigint NOT NULL
);
CREATE TABLE public.devices (
    id text NOT NULL,
    user_id text NOT NULL,
    label text NOT NULL,
    created_at text NOT NULL
);
CREATE TABLE public.feeds (
    user_id text NOT NULL,
    seq bigint NOT NULL,
    rewinds integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.identities (
    issuer text NOT NULL,
    subject text NOT NULL,
    user_id text NOT NULL
);
CREATE TABLE public.index_entries (
    id bigint NOT NULL,
    pk bigint NOT NULL,
    space bigint NOT NULL,
    generation integer NOT NULL,
    gist bigint NOT NULL,
    thread bigint,
    place integer,
    terms text NOT NULL
);
CREATE SEQUENCE public.index_entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.index_entries_id_seq OWNED BY public.index_entries.id;
CREATE TABLE public.index_spaces (
    id bigint NOT NULL,
    user_id text NOT NULL,
    bank text NOT NULL,
    scope text NOT NULL,
    project text NOT NULL,
    size bigint NOT NULL,
    layer text DEFAULT 'notes'::text NOT NULL
);
CREATE SEQUENCE public.index_spaces_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.index_spaces_id_seq OWNED BY public.index_spaces.id;
CREATE TABLE public.index_state (
    id integer NOT NULL,
    terms_version text NOT NULL,
    model text NOT NULL,
    generation integer NOT NULL
);
CREATE TABLE public.index_terms (
    entry bigint NOT NULL,
    terms tsvector NOT NULL
);
CREATE TABLE public.index_vectors (
    entry bigint NOT NULL,
    space bigint NOT NULL,
    vector public.halfvec NOT NULL
);
CREATE TABLE public.instance (
    epoch text NOT NULL,
    checked_at text,
    purges_owed integer NOT NULL
);
CREATE TABLE public.logins (
    secret_hash text NOT NULL,
    user_id text NOT NULL,
    is_link boolean NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.memories (
    pk bigint NOT NULL,
    user_id text NOT NULL,
    id text NOT NULL,
    client_id text NOT NULL,
    kind text NOT NULL,
    scope text NOT NULL,
    project text,
    bank text NOT NULL,
    tool text,
    session text,
    stated_at text NOT NULL,
    created_at text NOT NULL,
    replaced_by text,
    revision bigint NOT NULL,
    seq bigint NOT NULL,
    edited boolean NOT NULL,
    restored boolean NOT NULL,
    tags text NOT NULL,
    text text NOT NULL,
    details text DEFAULT '{}'::text NOT NULL
);
CREATE SEQUENCE public.memories_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.memories_pk_seq OWNED BY public.memories.pk;
CREATE TABLE public.once_replaced (
    pk bigint NOT NULL
);
CREATE TABLE public.project_moves (
    user_id text NOT NULL,
    source text NOT NULL,
    target text NOT NULL,
    at text NOT NULL,
    lasting boolean NOT NULL
);
CREATE TABLE public.repeats (
    user_id text NOT NULL,
    id text NOT NULL,
    survivor text NOT NULL,
    revision bigint NOT NULL,
    said_at text
);
CREATE TABLE public.team_auto_shares (
    user_id text NOT NULL,
    team_id text NOT NULL,
    project text NOT NULL,
    since text NOT NULL
);
CREATE TABLE public.team_events (
    pk bigint NOT NULL,
    team_id text NOT NULL,
    share text,
    at text NOT NULL,
    who text NOT NULL,
    what text NOT NULL
);
CREATE SEQUENCE public.team_events_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.team_events_pk_seq OWNED BY public.team_events.pk;
CREATE TABLE public.team_hidden (
    pk bigint NOT NULL,
    user_id text NOT NULL,
    by_choice boolean NOT NULL
);
CREATE TABLE public.team_members (
    user_id text NOT NULL,
    team_id text NOT NULL,
    is_maintainer boolean NOT NULL,
    by_group boolean NOT NULL
);
CREATE TABLE public.team_shares (
    id text NOT NULL,
    team_id text NOT NULL,
    author_id text,
    origin text NOT NULL,
    state text NOT NULL,
    copy text,
    origin_digest text NOT NULL,
    origin_replaced boolean NOT NULL
);
CREATE TABLE public.teams (
    id text NOT NULL,
    name text NOT NULL,
    needs_approval boolean NOT NULL,
    member_group text,
    maintainer_group text
);
CREATE TABLE public.tombstones (
    user_id text NOT NULL,
    id text NOT NULL,
    seq bigint NOT NULL,
    expired boolean DEFAULT false NOT NULL
);
CREATE TABLE public.users (
    id text NOT NULL,
    name text NOT NULL,
    password_hash text,
    created_at text NOT NULL
);
CREATE TABLE public.uses (
    pk bigint NOT NULL,
    days integer NOT NULL,
    last_day text NOT NULL
);
CREATE TABLE public.withdrawals (
    user_id text NOT NULL,
    at text NOT NULL,
    bank text NOT NULL,
    project text,
    fingerprints text NOT NULL
);
ALTER TABLE ONLY public.index_entries ALTER COLUMN id SET DEFAULT nextval('public.index_entries_id_seq'::regclass);
ALTER TABLE ONLY public.index_spaces ALTER COLUMN id SET DEFAULT nextval('public.index_spaces_id_seq'::regclass);
ALTER TABLE ONLY public.memories ALTER COLUMN pk SET DEFAULT nextval('public.memories_pk_seq'::regclass);
ALTER TABLE ONLY public.team_events ALTER COLUMN pk SET DEFAULT nextval('public.team_events_pk_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0009');




INSERT INTO public.connections VALUES ('577961be73f7d489', '', '3774ba3b593cda09b7f88c2d5fbb5b6b97b5db3b6cb0af8b3b36acc4a14d529c', NULL, '2026-12-31T23:54:47.456Z', '2026-12-31T23:54:47.457Z');

INSERT INTO public.device_counts VALUES ('ce58e445699a1546', '2026-12-31', '0123abcd', 'blocked', 2);
INSERT INTO public.devices VALUES ('577961be73f7d489', 'ce58e445699a1546', 'test machine', '2026-12-31T23:54:47.444Z');
INSERT INTO public.feeds VALUES ('ce58e445699a1546', 7, 0);

INSERT INTO public.index_entries VALUES (1, 1, 1, 0, 4909312240945504473, NULL, NULL, 'instal npm');
INSERT INTO public.index_entries VALUES (2, 2, 1, 0, -6279387828014452157, NULL, NULL, 'move npm pnpm');
INSERT INTO public.index_entries VALUES (3, 3, 2, 0, 2185901074181951420, NULL, NULL, 'never forc push forcepush');
INSERT INTO public.index_entries VALUES (4, 4, 3, 0, 8160125168324121316, 8718437072434468052, 1, 'goal 修复 round bug');
INSERT INTO public.index_spaces VALUES (1, 'ce58e445699a1546', '', 'project', 'git.test/shop', 2, 'notes');
INSERT INTO public.index_spaces VALUES (2, 'ce58e445699a1546', 'work', 'personal', '', 1, 'notes');
INSERT INTO public.index_spaces VALUES (3, 'ce58e445699a1546', '', 'project', 'git.test/shop', 1, 'history');
INSERT INTO public.index_state VALUES (1, '1.3.3.2.1', '', 1);
INSERT INTO public.index_terms VALUES (1, '''1xinstal'' ''1xnpm''');
INSERT INTO public.index_terms VALUES (2, '''1xmove'' ''1xnpm'' ''1xpnpm''');
INSERT INTO public.index_terms VALUES (3, '''2xforc'' ''2xforcepush'' ''2xnever'' ''2xpush''');
INSERT INTO public.index_terms VALUES (4, '''3xbug'' ''3xgoal'' ''3xround'' ''3x修复''');

INSERT INTO public.instance VALUES ('611ed97b101863b9', NULL, 0);

INSERT INTO public.memories VALUES (1, 'ce58e445699a1546', 'p8f521yqbe1x', 'npm', 'note', 'project', 'git.test/shop', '', NULL, NULL, '2026-12-31T23:54:47.457Z', '2026-12-31T23:54:47.457Z', 'b5tk1m4zpda7', 0, 1, false, true, '
manual
scope:project
project:git.test/shop
', 'We install with npm.', '{}');
INSERT INTO public.memories VALUES (2, 'ce58e445699a1546', 'b5tk1m4zpda7', 'pnpm', 'note', 'project', 'git.test/shop', '', 'cursor', NULL, '2026-12-31T23:54:47.457Z', '2026-12-31T23:54:47.457Z', NULL, 0, 3, false, false, '
source:user
scope:project
project:git.test/shop
', 'We moved from npm to pnpm.', '{"confirmations": 1, "confirmed_at": "2026-12-31T23:54:47.457Z"}');
INSERT INTO public.memories VALUES (3, 'ce58e445699a1546', 'y96vsch9pss0', 'rule', 'rule', 'personal', NULL, 'work', NULL, NULL, '2026-12-31T23:54:47.457Z', '2026-12-31T23:54:47.457Z', NULL, 0, 4, false, false, '
manual
scope:personal
', 'Never force-push.', '{}');
INSERT INTO public.memories VALUES (4, 'ce58e445699a1546', '5ktfdd6ys4p2', 'summary', 'summary', 'project', 'git.test/shop', '', NULL, 's', '2026-12-31T23:54:47.457Z', '2026-12-31T23:54:47.457Z', NULL, 3, 5, false, false, '
manual
scope:project
project:git.test/shop
', 'Goal: 修复 the rounding bug.', '{}');
INSERT INTO public.once_replaced VALUES (1);

INSERT INTO public.repeats VALUES ('ce58e445699a1546', '3gr470pzkcjs', 'b5tk1m4zpda7', 0, NULL);
















INSERT INTO public.tombstones VALUES ('ce58e445699a1546', 'da1vk4gf9335', 7, false);
INSERT INTO public.users VALUES ('ce58e445699a1546', 'ada', NULL, '2026-12-31T23:54:47.442Z');

INSERT INTO public.withdrawals VALUES ('ce58e445699a1546', '2026-12-31T23:54:47.654Z', '', NULL, '[{"words": [25617, 26436], "values": [], "keys": ["edcc863c42f3"], "note": "da1vk4gf9335", "sources": [], "quotes": [], "gone": [], "added": [], "left_words": [], "left_keys": []}]');
SELECT pg_catalog.setval('public.index_entries_id_seq', 5, true);
SELECT pg_catalog.setval('public.index_spaces_id_seq', 4, true);
SELECT pg_catalog.setval('public.memories_pk_seq', 5, true);
SELECT pg_catalog.setval('public.team_events_pk_seq', 1, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.allowances
    ADD CONSTRAINT allowances_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (subject_hash);
ALTER TABLE ONLY public.connections
    ADD CONSTRAINT connections_pkey PRIMARY KEY (device_id, tool);
ALTER TABLE ONLY public.connections
    ADD CONSTRAINT connections_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY public.device_codes
    ADD CONSTRAINT device_codes_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.device_codes
    ADD CONSTRAINT device_codes_user_code_key UNIQUE (user_code);
ALTER TABLE ONLY public.device_counts
    ADD CONSTRAINT device_counts_pkey PRIMARY KEY (user_id, day, counter, name);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.identities
    ADD CONSTRAINT identities_pkey PRIMARY KEY (issuer, subject);
ALTER TABLE ONLY public.index_entries
    ADD CONSTRAINT index_entries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.index_spaces
    ADD CONSTRAINT index_spaces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.index_state
    ADD CONSTRAINT index_state_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.index_terms
    ADD CONSTRAINT index_terms_pkey PRIMARY KEY (entry);
ALTER TABLE ONLY public.instance
    ADD CONSTRAINT instance_pkey PRIMARY KEY (epoch);
ALTER TABLE ONLY public.logins
    ADD CONSTRAINT logins_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.once_replaced
    ADD CONSTRAINT once_replaced_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.repeats
    ADD CONSTRAINT repeats_pkey PRIMARY KEY (user_id, id);
ALTER TABLE ONLY public.team_auto_shares
    ADD CONSTRAINT team_auto_shares_pkey PRIMARY KEY (user_id, team_id, project);
ALTER TABLE ONLY public.team_events
    ADD CONSTRAINT team_events_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.team_hidden
    ADD CONSTRAINT team_hidden_pkey PRIMARY KEY (pk, user_id);
ALTER TABLE ONLY public.team_members
    ADD CONSTRAINT team_members_pkey PRIMARY KEY (user_id, team_id);
ALTER TABLE ONLY public.team_shares
    ADD CONSTRAINT team_shares_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.teams
    ADD CONSTRAINT teams_name_key UNIQUE (name);
ALTER TABLE ONLY public.teams
    ADD CONSTRAINT teams_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tombstones
    ADD CONSTRAINT tombstones_pkey PRIMARY KEY (user_id, id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name_key UNIQUE (name);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY (pk);
CREATE INDEX index_entries_by_generation ON public.index_entries USING btree (generation, space);
CREATE INDEX index_entries_by_gist ON public.index_entries USING btree (space, gist);
CREATE UNIQUE INDEX index_entries_by_memory ON public.index_entries USING btree (pk);
CREATE INDEX index_entries_by_space ON public.index_entries USING btree (space, generation, id);
CREATE INDEX index_entries_by_thread ON public.index_entries USING btree (thread, place);
CREATE UNIQUE INDEX index_spaces_by_place ON public.index_spaces USING btree (user_id, bank, scope, project, layer);
CREATE INDEX index_terms_by_term ON public.index_terms USING gin (terms) WITH (fastupdate=off);
CREATE INDEX index_vectors_by_entry ON public.index_vectors USING btree (entry);
CREATE INDEX index_vectors_by_space ON public.index_vectors USING btree (space);
CREATE INDEX ix_attempts_expires_at ON public.attempts USING btree (expires_at);
CREATE INDEX ix_device_codes_expires_at ON public.device_codes USING btree (expires_at);
CREATE INDEX ix_devices_user_id ON public.devices USING btree (user_id);
CREATE INDEX ix_logins_expires_at ON public.logins USING btree (expires_at);
CREATE UNIQUE INDEX memories_by_id ON public.memories USING btree (user_id, id);
CREATE INDEX memories_by_place ON public.memories USING btree (user_id, project, kind, stated_at, pk, bank);
CREATE INDEX memories_by_seq ON public.memories USING btree (user_id, seq);
CREATE INDEX memories_by_session ON public.memories USING btree (user_id, session, stated_at);
CREATE INDEX memories_by_successor ON public.memories USING btree (user_id, replaced_by) WHERE (replaced_by IS NOT NULL);
CREATE INDEX memories_by_time ON public.memories USING btree (user_id, stated_at, pk, bank);
CREATE INDEX project_moves_by_user ON public.project_moves USING btree (user_id);
CREATE INDEX repeats_by_survivor ON public.repeats USING btree (user_id, survivor);
CREATE INDEX team_events_by_share ON public.team_events USING btree (share);
CREATE INDEX team_events_by_team ON public.team_events USING btree (team_id, pk);
CREATE INDEX team_members_by_team ON public.team_members USING btree (team_id);
CREATE INDEX team_shares_by_copy ON public.team_shares USING btree (copy);
CREATE UNIQUE INDEX team_shares_by_origin ON public.team_shares USING btree (author_id, origin, team_id);
CREATE INDEX team_shares_by_state ON public.team_shares USING btree (team_id, state);
CREATE INDEX tombstones_by_seq ON public.tombstones USING btree (user_id, seq);
CREATE INDEX withdrawals_by_time ON public.withdrawals USING btree (user_id, at);
ALTER TABLE ONLY public.allowances
    ADD CONSTRAINT allowances_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.connections
    ADD CONSTRAINT connections_device_id_fkey FOREIGN KEY (device_id) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.device_codes
    ADD CONSTRAINT device_codes_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.device_counts
    ADD CONSTRAINT device_counts_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.identities
    ADD CONSTRAINT identities_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.index_entries
    ADD CONSTRAINT index_entries_pk_fkey FOREIGN KEY (pk) REFERENCES public.memories(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.index_entries
    ADD CONSTRAINT index_entries_space_fkey FOREIGN KEY (space) REFERENCES public.index_spaces(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.index_spaces
    ADD CONSTRAINT index_spaces_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.index_terms
    ADD CONSTRAINT index_terms_entry_fkey FOREIGN KEY (entry) REFERENCES public.index_entries(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.index_vectors
    ADD CONSTRAINT index_vectors_entry_fkey FOREIGN KEY (entry) REFERENCES public.index_entries(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.logins
    ADD CONSTRAINT logins_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.once_replaced
    ADD CONSTRAINT once_replaced_pk_fkey FOREIGN KEY (pk) REFERENCES public.memories(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.project_moves
    ADD CONSTRAINT project_moves_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.repeats
    ADD CONSTRAINT repeats_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_auto_shares
    ADD CONSTRAINT team_auto_shares_team_id_fkey FOREIGN KEY (team_id) REFERENCES public.teams(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_auto_shares
    ADD CONSTRAINT team_auto_shares_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_events
    ADD CONSTRAINT team_events_team_id_fkey FOREIGN KEY (team_id) REFERENCES public.teams(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_hidden
    ADD CONSTRAINT team_hidden_pk_fkey FOREIGN KEY (pk) REFERENCES public.memories(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_hidden
    ADD CONSTRAINT team_hidden_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_members
    ADD CONSTRAINT team_members_team_id_fkey FOREIGN KEY (team_id) REFERENCES public.teams(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_members
    ADD CONSTRAINT team_members_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.team_shares
    ADD CONSTRAINT team_shares_author_id_fkey FOREIGN KEY (author_id) REFERENCES public.users(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.team_shares
    ADD CONSTRAINT team_shares_team_id_fkey FOREIGN KEY (team_id) REFERENCES public.teams(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.teams
    ADD CONSTRAINT teams_id_fkey FOREIGN KEY (id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tombstones
    ADD CONSTRAINT tombstones_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_pk_fkey FOREIGN KEY (pk) REFERENCES public.memories(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.withdrawals
    ADD CONSTRAINT withdrawals_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;

