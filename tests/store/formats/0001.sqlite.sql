CREATE TABLE presync_apps (
	engine TEXT NOT NULL,
	app TEXT NOT NULL,
	verdict_id TEXT NOT NULL,
	decided_at DATETIME NOT NULL,
	held_since DATETIME,
	PRIMARY KEY (engine, app)
);
INSERT INTO "presync_apps" VALUES('argocd','shop','22222222222222222222222222222222','2026-12-01 10:00:00.250000','2026-12-01 09:00:00.000000');
INSERT INTO "presync_apps" VALUES('flux','flux-system/fleet','33333333333333333333333333333333','2026-12-01 11:00:00.000000',NULL);
CREATE TABLE presync_schema (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT presync_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "presync_schema" VALUES('0001');
CREATE TABLE presync_verdicts (
	id TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	engine TEXT NOT NULL,
	cluster TEXT NOT NULL,
	namespace TEXT NOT NULL,
	app TEXT NOT NULL,
	revision TEXT NOT NULL,
	decision TEXT NOT NULL,
	rules JSON NOT NULL,
	unchecked INTEGER NOT NULL,
	overridden BOOLEAN NOT NULL,
	caller TEXT NOT NULL,
	latest BOOLEAN NOT NULL,
	held BOOLEAN NOT NULL,
	document TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "presync_verdicts" VALUES('11111111111111111111111111111111','2026-12-01 09:00:00.000000','argocd','in-cluster','prod','shop','r1','error','[]',0,0,'',1,1,'{"schemaVersion":1,"id":"11111111111111111111111111111111","app":"shop","revision":"r1","decision":"error","engine":"argocd","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T09:00:00+00:00","actions":{},"findings":[],"unchecked":[],"error":{"message":"the template failed","file":"templates/server.yaml","line":7}}');
INSERT INTO "presync_verdicts" VALUES('22222222222222222222222222222222','2026-12-01 10:00:00.250000','argocd','in-cluster','prod','shop','r2','block','["immutable-field"]',2,0,'',1,1,'{"schemaVersion":1,"id":"22222222222222222222222222222222","app":"shop","revision":"r2","decision":"block","engine":"argocd","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T10:00:00.250000+00:00","actions":{"update":1,"leave":3},"findings":[{"rule":"immutable-field","severity":"block","object":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"prod","name":"shop"},"field":"spec.selector","message":"the API server will refuse this update","changes":[{"field":"spec.selector.matchLabels","old":{"app":"shop"},"new":{"app":"shop","tier":"web"}}],"notes":["A note."],"location":"templates/server.yaml","waived":"","remedy":{"summary":"Delete it and keep its Pods.","disruption":"none","commands":[["kubectl","delete","deployment","shop","--cascade=orphan"]],"after":[]}},{"rule":"volatile-immutable","severity":"note","object":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"prod","name":"shop"},"field":"spec.selector","message":"the API server will refuse this update","changes":[],"notes":[],"location":"","waived":"Known.","remedy":null}],"unchecked":[{"object":{"apiVersion":"v1","kind":"Secret","namespace":"prod","name":""},"reason":"presync may not read this kind","warns":false},{"object":{},"reason":"a lookup","warns":true}]}');
INSERT INTO "presync_verdicts" VALUES('33333333333333333333333333333333','2026-12-01 11:00:00.000000','flux','in-cluster','flux-system','flux-system/fleet','r1','error','[]',0,1,'',1,0,'{"schemaVersion":1,"id":"33333333333333333333333333333333","app":"flux-system/fleet","revision":"r1","decision":"error","engine":"flux","cluster":"in-cluster","namespace":"flux-system","createdAt":"2026-12-01T11:00:00+00:00","actions":{},"findings":[],"unchecked":[],"error":{"message":"the template failed","file":"templates/server.yaml","line":7},"override":{"revision":"r1","reason":"Hotfix."}}');
INSERT INTO "presync_verdicts" VALUES('44444444444444444444444444444444','2026-12-01 12:00:00.000000','api','in-cluster','prod','café','r1','allow','[]',0,0,'team-a',0,0,'{"schemaVersion":1,"id":"44444444444444444444444444444444","app":"caf\u00e9","revision":"r1","decision":"allow","engine":"api","cluster":"in-cluster","namespace":"prod","createdAt":"2026-12-01T12:00:00+00:00","actions":{},"findings":[],"unchecked":[]}');
CREATE INDEX presync_verdicts_by_time ON presync_verdicts (created_at, id);
CREATE INDEX presync_verdicts_by_app ON presync_verdicts (app, created_at);
