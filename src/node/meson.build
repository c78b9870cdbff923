sources += files(
  'dialect.c',
  'docker_container.c',
  'docker_engine.c',
  'docker_frames.c',
  'docker_image.c',
  'docker_link.c',
  'docker_service.c',
  'docker_sweep.c',
  'inbound.c',
  'kube_cluster.c',
  'kube_link.c',
  'kube_manifest.c',
  'kube_pod.c',
  'kube_service.c',
  'link.c',
  'machine.c',
  'machine_files.c',
  'marks.c',
  'nested.c',
  'owner.c',
  'posix.c',
  'powershell.c',
  'shell.c',
  'ssh_link.c',
  'ssh_login.c',
  'step.c',
  'tunnel.c',
  'wire.c',
)

# A dialect's script is sent to every node, so it is built in as a C string.
foreach name, extension : {'posix': '.sh', 'powershell': '.ps1'}
  included = name + '_files' + extension
  script = import('fs').read(name + extension).replace('# include ' + included, import('fs').read(included))
  script = script.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  configure_file(
    output: name + '_script.h',
    configuration: {'VR_' + name.to_upper() + '_SCRIPT': '"' + script + '"'},
  )
endforeach
generated_headers = include_directories('.')
