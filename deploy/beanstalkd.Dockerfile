# beanstalkd has no official image, so this one holds Debian's package.
FROM debian:bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends beanstalkd \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 1000 -g 1000 /data
USER 1000:1000
