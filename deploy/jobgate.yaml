# The settings of the gateway in docker-compose.yml.
backends:
  redis: redis://redis:6379
  beanstalkd: beanstalk://beanstalkd:11300
queues:
  - { match: "beanstalk.*", backend: beanstalkd }
