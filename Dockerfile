FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-bookworm-slim
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/package.json /app/package.json
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/jobgate && install -d -o node -g node /var/lib/jobgate

# The image's "node" user, by number so that Kubernetes can tell that it isn't root.
USER 1000:1000
# The embedded store lands in ./jobgate-data, unless a backend is named.
WORKDIR /var/lib/jobgate
VOLUME /var/lib/jobgate
ENV NODE_ENV=production JOBGATE_HOST=0.0.0.0 JOBGATE_PORT=8300
EXPOSE 8300

# Not /readyz: restarting the gateway doesn't bring a backend back.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.JOBGATE_PORT}/healthz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["jobgate"]
CMD ["serve"]
