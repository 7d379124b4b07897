# Like junk.sieve, but spam from 15 points (one star each) is also marked as read, so that
# only the doubtful cases ask for attention.
require ["fileinto", "imap4flags", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    if header :contains "X-Spam-Level" "***************" {
        addflag "\\Seen";
    }
    fileinto :create "Junk";
    stop;
}
