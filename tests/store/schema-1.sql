-- A store as schema 1 wrote it, without its builds. Every release must open it: never edit this.
BEGIN TRANSACTION;
CREATE TABLE builds (
	number INTEGER NOT NULL,
	flavour TEXT NOT NULL,
	model_id TEXT NOT NULL,
	ham INTEGER NOT NULL,
	spam INTEGER NOT NULL,
	content BLOB NOT NULL,
	PRIMARY KEY (number, flavour)
);
CREATE TABLE hosts (
	name TEXT NOT NULL,
	state_dir TEXT NOT NULL,
	version TEXT NOT NULL,
	model_id TEXT NOT NULL,
	contact DOUBLE NOT NULL,
	synced DOUBLE NOT NULL,
	PRIMARY KEY (name, state_dir)
);
CREATE TABLE labels (
	id INTEGER NOT NULL,
	fingerprint TEXT NOT NULL,
	spam BOOLEAN NOT NULL,
	teacher TEXT NOT NULL,
	bulk BOOLEAN NOT NULL,
	taught DOUBLE NOT NULL,
	sent DOUBLE NOT NULL,
	size INTEGER NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "labels" VALUES(1,'95f29e262e2fc47ad17a0ed6955765eb',0,'',1,1.79888198148038291933e+09,1.79888198148038291933e+09,39);
INSERT INTO "labels" VALUES(2,'3d1eca3349d669eba97fe77eac6d437f',1,'',1,1.79888198148038291933e+09,1.79888198148038291933e+09,38);
INSERT INTO "labels" VALUES(3,'822fc002eaa48bdd63fde8c2f476af44',1,'alice',0,1.79888198186374092101e+09,1.79888198186374092101e+09,43);
CREATE TABLE messages (
	fingerprint TEXT NOT NULL,
	content BLOB NOT NULL,
	PRIMARY KEY (fingerprint)
);
INSERT INTO "messages" VALUES('95f29e262e2fc47ad17a0ed6955765eb',X'785E0B2E4DCA4A4D2EB152C829CD4BCEE0E2F2CBCFCF53282ECD2C2956C84DD5E30200AED20A75');
INSERT INTO "messages" VALUES('3d1eca3349d669eba97fe77eac6d437f',X'785E0B2E4DCA4A4D2EB1522828CAAC4AE5E272CE49CCCC55C82C51C8CB2FD7E30200A29C09F8');
INSERT INTO "messages" VALUES('822fc002eaa48bdd63fde8c2f476af44',X'785E0B2E4DCA4A4D2EB152C8C94FCCE3E2F2CB57282C4D2D2EC9CCCF2B56482CCE4E4DD1E30200DD2D0C11');
CREATE TABLE models (
	number INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	origin TEXT NOT NULL,
	options TEXT NOT NULL,
	fitted_through BIGINT NOT NULL,
	gate TEXT,
	previous INTEGER,
	PRIMARY KEY (number)
);
INSERT INTO "models" VALUES(0,1.79888198147153639794e+09,'starter','{}',0,NULL,NULL);
INSERT INTO "models" VALUES(1,1.79888198179619407651e+09,'train','{"algorithm":"nbsvm","false_positives":0.001,"body_only":false}',2,'{"passed":true,"reason":"there was no new mail to try it on","ham":0,"spam":0,"active":{"false_positives":0,"missed":0},"candidate":{"false_positives":0,"missed":0}}',0);
CREATE TABLE state (
	version INTEGER NOT NULL,
	revision BIGINT NOT NULL,
	epoch BIGINT NOT NULL,
	last_label BIGINT NOT NULL,
	last_model INTEGER NOT NULL,
	active INTEGER NOT NULL,
	pinned BOOLEAN NOT NULL,
	tried_through BIGINT NOT NULL,
	passed INTEGER NOT NULL,
	refused INTEGER NOT NULL,
	moved_to TEXT
);
INSERT INTO "state" VALUES(1,3,0,3,1,1,0,2,1,0,NULL);
CREATE INDEX labels_by_message ON labels (fingerprint, id);
CREATE INDEX labels_by_origin ON labels (bulk, id);
COMMIT;
