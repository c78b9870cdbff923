subdir('shell')
subdir('ssh')
subdir('inbound')
subdir('docker')
subdir('kube')

sources += files(
  'cloud.c',
  'link.c',
  'owner.c',
  'probe.c',
  'volume.c',
)
