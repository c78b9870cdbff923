sources += files(
  'download.c',
  'key.c',
  'restore.c',
  'save.c',
  'transfer.c',
  'upload.c',
  'work.c',
)
