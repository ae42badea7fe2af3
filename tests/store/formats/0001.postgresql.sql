CREATE TABLE public.presync_apps (
    engine text NOT NULL,
    app text NOT NULL,
    verdict_id text NOT NULL,
    decided_at timestamp with time zone NOT NULL,
    held_since timestamp with time zone
);
CREATE TABLE public.presync_schema (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.presync_verdicts (
    id text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    engine text NOT NULL,
    cluster text NOT NULL,
    namespace text NOT NULL,
    app text NOT NULL,
    revision text NOT NULL,
    decision text NOT NULL,
    rules json NOT NULL,
    unchecked integer NOT NULL,
    overridden boolean NOT NULL,
    caller text NOT NULL,
    latest boolean NOT NULL,
    held boolean NOT NULL,
    document text NOT NULL
);
INSERT INTO public.presync_apps VALUES ('argocd', 'shop', '22222222222222222222222222222222', '2026-12-01 10:00:00.25+00', '2026-12-01 09:00:00+00');
INSERT INTO public.presync_apps VALUES ('flux', 'flux-system/fleet', '33333333333333333333333333333333', '2026-12-01 11:00:00+00', NULL);
INSERT INTO public.presync_schema VALUES ('0001');
INSERT INTO public.presync_verdicts VALUES ('11111111111111111111111111111111', '2026-12-01 09:00:00+00', 'argocd', 'in-cluster', 'prod', 'shop', 'r1', 'error', '[]', 0, false, '', true, true, '{"schemaVersion":1,"id":"11111111111111111111111111111111","app":"shop","revision":"r1","decision":"error","engine":"argocd","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T09:00:00+00:00","actions":{},"findings":[],"unchecked":[],"error":{"message":"the template failed","file":"templates/server.yaml","line":7}}');
INSERT INTO public.presync_verdicts VALUES ('22222222222222222222222222222222', '2026-12-01 10:00:00.25+00', 'argocd', 'in-cluster', 'prod', 'shop', 'r2', 'block', '["immutable-field"]', 2, false, '', true, true, '{"schemaVersion":1,"id":"22222222222222222222222222222222","app":"shop","revision":"r2","decision":"block","engine":"argocd","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T10:00:00.250000+00:00","actions":{"update":1,"leave":3},"findings":[{"rule":"immutable-field","severity":"block","object":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"prod","name":"shop"},"field":"spec.selector","message":"the API server will refuse this update","changes":[{"field":"spec.selector.matchLabels","old":{"app":"shop"},"new":{"app":"shop","tier":"web"}}],"notes":["A note."],"location":"templates/server.yaml","waived":"","remedy":{"summary":"Delete it and keep its Pods.","disruption":"none","commands":[["kubectl","delete","deployment","shop","--cascade=orphan"]],"after":[]}},{"rule":"volatile-immutable","severity":"note","object":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"prod","name":"shop"},"field":"spec.selector","message":"the API server will refuse this update","changes":[],"notes":[],"location":"","waived":"Known.","remedy":null}],"unchecked":[{"object":{"apiVersion":"v1","kind":"Secret","namespace":"prod","name":""},"reason":"presync may not read this kind","warns":false},{"object":{},"reason":"a lookup","warns":true}]}');
INSERT INTO public.presync_verdicts VALUES ('33333333333333333333333333333333', '2026-12-01 11:00:00+00', 'flux', 'in-cluster', 'flux-system', 'flux-system/fleet', 'r1', 'error', '[]', 0, true, '', true, false, '{"schemaVersion":1,"id":"33333333333333333333333333333333","app":"flux-system/fleet","revision":"r1","decision":"error","engine":"flux","cluster":"in-cluster","namespace":"flux-system","createdAt":"2026-12-01T11:00:00+00:00","actions":{},"findings":[],"unchecked":[],"error":{"message":"the template failed","file":"templates/server.yaml","line":7},"override":{"revision":"r1","reason":"Hotfix."}}');
INSERT INTO public.presync_verdicts VALUES ('44444444444444444444444444444444', '2026-12-01 12:00:00+00', 'api', 'in-cluster', 'prod', 'café', 'r1', 'allow', '[]', 0, false, 'team-a', false, false, '{"schemaVersion":1,"id":"44444444444444444444444444444444","app":"caf\u00e9","revision":"r1","decision":"allow","engine":"api","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T12:00:00+00:00","actions":{},"findings":[],"unchecked":[]}');
ALTER TABLE ONLY public.presync_apps
    ADD CONSTRAINT presync_apps_pkey PRIMARY KEY (engine, app);
ALTER TABLE ONLY public.presync_schema
    ADD CONSTRAINT presync_schema_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.presync_verdicts
    ADD CONSTRAINT presync_verdicts_pkey PRIMARY KEY (id);
CREATE INDEX presync_verdicts_by_app ON public.presync_verdicts USING btree (app, created_at);
CREATE INDEX presync_verdicts_by_time ON public.presync_verdicts USING btree (created_at, id);
