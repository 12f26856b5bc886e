# Linkstone on SQLite behind Caddy, for one server. See docs/deployment.md.
name: linkstone-small

services:
  linkstone:
    build:
      context: ../..
      dockerfile: compose/Dockerfile
    environment:
      LINKSTONE_BASE_URL: ${LINKSTONE_BASE_URL:?put LINKSTONE_BASE_URL=https://your.host in a file named .env}
      # Every network that Docker may choose. Only Caddy is reachable from outside, and it replaces X-Forwarded-For.
      LINKSTONE_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fd00::/8
      # Only in a bucket does the backup outlive this machine. Put its URL, its key and the AWS_* variables in .env.
      LINKSTONE_BACKUP_URL: ${LINKSTONE_BACKUP_URL:-file:///var/backups/linkstone}
    env_file: .env
    volumes: ["data:/var/lib/linkstone", "backup:/var/backups/linkstone"]
    restart: unless-stopped
    # Time to finish requests and flush clicks.
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  caddy:
    image: caddy:2-alpine
    environment:
      LINKSTONE_ADDRESS: linkstone:8080
    ports: ["80:80", "443:443"]
    # Authorities limit how often a certificate is issued, so they outlast the container.
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    depends_on: [linkstone]
    restart: unless-stopped

networks:
  # Without IPv6 here, Docker passes IPv6 visitors on through a proxy of its own, and they all get its address. They would
  # share one rate limit and have no country. From Docker 27 on, this line is all that it takes.
  default:
    enable_ipv6: true

volumes:
  backup:
  certificates:
  data:
