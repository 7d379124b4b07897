# A user moved this message into Junk.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

if environment :matches "imap.user" "*" {
  pipe :copy :try "spamfilter-learn" ["spam", "${1}"];
}
