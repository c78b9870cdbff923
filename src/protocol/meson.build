sources += files(
  'assignment.c',
  'attempt_result.c',
  'cloud_config.c',
  'container_spec.c',
  'secret_json.c',
)
