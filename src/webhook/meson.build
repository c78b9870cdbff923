sources += files(
  'admission.c',
  'keeper.c',
  'review.c',
  'serving_secret.c',
  'webhook.c',
)
