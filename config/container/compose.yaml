# Merge this into your mail server's compose file.
# The steps are in /usr/share/doc/spamfilterd/docs/containers.md, in the image.
services:
  spamfilterd:
    image: spamfilterd
    # Our Authentication-Results fields are believed by this name, so it must not change.
    hostname: filter.example.org
    restart: unless-stopped
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 35s # a little over drain_seconds
    environment:
      SPAMFILTERD_LOCAL_DOMAINS: example.org
      SPAMFILTERD_SPAMD: inet:0.0.0.0:7830
      # Who may teach: Dovecot's container, which is on the network below.
      SPAMFILTERD_SPAMD_TELL_CLIENTS: 172.30.94.0/28
    volumes:
      - spamfilterd:/var/lib/spamfilterd
      - /tmp # large messages wait here, so it is on disk
    networks: [filter]

  # Add `filter` to the networks of the services that run Postfix and Dovecot, and of no other.

networks:
  filter:
    ipam:
      config:
        - subnet: 172.30.94.0/28

volumes:
  spamfilterd:
