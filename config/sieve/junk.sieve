# Files spam in Junk. As Dovecot's sieve_before script, it runs ahead of each user's own.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
