FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY bundle.mjs tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# Databend's driver trusts the system's certificates, and this image has none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node /data && ln -s /app/dist/cli/main.js /usr/local/bin/tailrace
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build --chmod=755 /app/dist /app/dist
COPY package.json tailrace.schema.json LICENSE /app/
COPY assets /app/assets
# The image's user `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["tailrace"]
CMD ["--help"]
