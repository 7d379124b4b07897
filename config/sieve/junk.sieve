# Files spam in Junk. As Dovecot's sieve_after script, it gets only the mail that the user's own
# rules have not filed.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
