subdir('shell')
subdir('ssh')
subdir('inbound')
subdir('docker')
subdir('kube')

sources += files(
  'link.c',
  'owner.c',
)
