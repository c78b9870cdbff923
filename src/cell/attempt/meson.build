sources += files(
  'artifact_masking.c',
  'artifact_names.c',
  'artifact_pack.c',
  'artifact_reports.c',
  'collection.c',
  'file_search.c',
  'module.c',
  'node_handle.c',
  'node_store.c',
  'policy.c',
  'retry.c',
  'step_runner.c',
)
