"""What every package needs: errors, files, safe text, parallel work, control sockets, the log."""
