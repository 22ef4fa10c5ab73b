# docker compose up --build --detach
# docker compose exec api cat /secrets/admin-key
#
# docs/operations.md covers more workers, a bucket and Dask.
name: dagfit

x-image: &image
  image: dagfit
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  DAGFIT_DATABASE_URL: postgresql://dagfit@postgres/dagfit
  PGPASSFILE: /secrets/pgpass

x-once: &once
  <<: *image
  read_only: true
  working_dir: /secrets
  volumes: ["secrets:/secrets"]
  healthcheck: {disable: true}

x-service: &service
  <<: *image
  read_only: true
  restart: unless-stopped
  # Longer than the drain and the last requests together.
  stop_grace_period: 30s
  volumes: ["data:/data", "secrets:/secrets:ro"]
  depends_on:
    first-key: {condition: service_completed_successfully}

x-dask: &dask
  <<: *image
  profiles: [dask]
  restart: unless-stopped
  networks: [dask]
  healthcheck: {disable: true}

services:
  password:
    <<: *once
    # The others use this image. If each built it, they would race for its tag.
    build: .
    network_mode: none
    command:
      - sh
      - -euc
      - |
        umask 077
        if [ ! -s postgres-password ]; then
          python -c 'import secrets; print(secrets.token_hex(32))' > postgres-password
        fi
        echo "*:*:*:dagfit:$$(cat postgres-password)" > pgpass

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dagfit
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    healthcheck:
      # Over TCP, which the temporary server of a first start does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagfit]
      interval: 2s
      start_period: 2m
    depends_on:
      password: {condition: service_completed_successfully}

  first-key:
    <<: *once
    environment: *settings
    command:
      - sh
      - -euc
      - |
        umask 077
        if [ ! -s admin-key ]; then dagfit keys create --scope admin > admin-key; fi
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *service
    command: [dagfit, serve, --no-worker]
    environment: *settings
    ports: ["${DAGFIT_PUBLISH:-127.0.0.1:8000}:8000"]

  worker:
    <<: *service
    command: [dagfit, worker]
    environment:
      <<: *settings
      DAGFIT_DASK_SCHEDULER: ${DAGFIT_DASK_SCHEDULER:-}
    networks: [default, dask]

  # Whoever reaches a scheduler can run code on its workers, so no port is published.
  dask-scheduler:
    <<: *dask
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --no-dashboard,
              --dashboard-address, "127.0.0.1:8787"]

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://dask-scheduler:8786", --nworkers, auto, --no-dashboard]
    volumes: ["data:/data:ro"]
    depends_on: [dask-scheduler]

networks:
  dask: {internal: true}

volumes:
  data:
  postgres:
  secrets:
