dnl Add to /etc/mail/sendmail.mc, after other INPUT_MAIL_FILTER lines and before MAILER lines.
dnl With no F= flag, mail is delivered without a verdict while spamfilterd is down.
dnl Keep to a unix socket: over TCP, Sendmail can stall for 40 ms on a message.
INPUT_MAIL_FILTER(`spamfilterd', `S=unix:/var/spool/postfix/spamfilterd/milter.sock, T=C:5s;S:30s;R:30s;E:1m')dnl
