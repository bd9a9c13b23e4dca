# From the repository's root: docker build -f deploy/Dockerfile -t wakeline .
FROM python:3.11-slim AS build
ARG EXTRAS=postgres,redis
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY src src
RUN python -m venv /opt/wakeline && /opt/wakeline/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
# Coding agents and --worktree need git.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*
# Agents run as a user of their own: whoever can read the data folder is an admin.
RUN useradd --uid 10001 --no-create-home wakeline \
    && useradd --uid 10002 --create-home agent \
    && install -d -o wakeline -g wakeline -m 0700 /var/lib/wakeline
COPY --from=build /opt/wakeline /opt/wakeline
ENV PATH=/opt/wakeline/bin:$PATH WAKELINE_DATA=/var/lib/wakeline WAKELINE_HOST=0.0.0.0 WAKELINE_LOG_FORMAT=json
USER wakeline
EXPOSE 8470
ENTRYPOINT ["wakeline"]
CMD ["serve"]
