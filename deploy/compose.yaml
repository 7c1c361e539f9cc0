# One server of a cluster: `docker compose up -d node`, or `authority`. See docs/cluster.md.
# Give each node a machine of its own: whoever controls two of them can read every template.
name: veilface

x-server: &server
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  init: true

services:
  node:
    <<: *server
    command: node --listen 0.0.0.0
    ports: ["7001:7001"]
    volumes: ["node-data:/data", "node-keys:/keys"]
  authority:
    <<: *server
    command: authority --listen 0.0.0.0
    ports: ["7000:7000"]
    volumes: ["authority-data:/data", "authority-keys:/keys"]

volumes:
  node-data:
  node-keys:
  authority-data:
  authority-keys:
