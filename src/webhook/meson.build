sources += files(
  'webhook.c',
)
