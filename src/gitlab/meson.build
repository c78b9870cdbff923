sources += files(
  'client.c',
  'docker_jobs.c',
  'manager_pod.c',
  'plan.c',
  'pod_jobs.c',
  'toml.c',
)
