# A user moved this message out of Junk.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables", "regex"];

# Deleting spam, or filing it as spam, does not make it ham. Add your users' names for such folders.
if environment :regex "imap.mailbox"
    "(^|[./])(Trash|Bin|Deleted( Items| Messages)?|Junk( E-?mail)?|Spam|EXPUNGED|Papierkorb|Corbeille|Papelera|Cestino|Prullenbak)([./]|$)" {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy :try "spamfilter-learn" ["ham", "${1}"];
}
