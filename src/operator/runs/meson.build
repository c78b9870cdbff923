sources += files(
  'assignment.c',
  'credentials.c',
  'image_guard.c',
  'recovery.c',
  'reports.c',
  'retention.c',
  'run_calls.c',
  'run_files.c',
  'runs.c',
  'storage.c',
  'uploads.c',
  'why.c',
)
