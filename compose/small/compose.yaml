# Linkstone on SQLite with HTTPS, for one server. See docs/deployment.md.
name: linkstone-small

services:
  linkstone:
    build:
      context: ../..
      dockerfile: compose/Dockerfile
    environment:
      LINKSTONE_BASE_URL: ${LINKSTONE_BASE_URL:?put LINKSTONE_BASE_URL=https://your.host in a file named .env}
      LINKSTONE_LISTEN: "[::]:8080"
      LINKSTONE_HTTPS_LISTEN: "[::]:8443"
      # Only in a bucket does the backup outlive this machine. Put its URL, its key and the AWS_* variables in .env.
      LINKSTONE_BACKUP_URL: ${LINKSTONE_BACKUP_URL:-file:///var/backups/linkstone}
    env_file: .env
    ports: ["80:8080", "443:8443"]
    volumes: ["data:/var/lib/linkstone", "backup:/var/backups/linkstone"]
    restart: unless-stopped
    # Time to finish requests and flush clicks.
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

networks:
  # Without IPv6 here, Docker passes IPv6 visitors on through a proxy of its own, and they all get its address. They would
  # share one rate limit and have no country. From Docker 27 on, this line is all that it takes.
  default:
    enable_ipv6: true

volumes:
  backup:
  data:
