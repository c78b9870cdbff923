sources += files(
  'admin_token.c',
  'assembly.c',
  'crds.c',
  'demo.c',
  'doctor.c',
  'doctor_files.c',
  'doctor_network.c',
  'health.c',
  'identity_settings.c',
  'serve.c',
  'settings.c',
  'upkeep.c',
)
