# A user moved this message out of Junk.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables", "ihave"];

# Deleting spam does not make it ham, and mail clients make Trash folders under any name and without
# a flag. So we learn only from a move to the inbox, or to a folder that is flagged as the archive.
if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}
if string :is "${folder}" "INBOX" {
  set "kept" "yes";
} elsif ihave "special-use" {
  if specialuse_exists "${folder}" "\\Archive" {
    set "kept" "yes";
  }
}

if allof (string :is "${kept}" "yes", environment :matches "imap.user" "*") {
  pipe :copy :try "spamfilter-learn" ["ham", "${1}"];
}
