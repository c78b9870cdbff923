sources += files(
  'agent.c',
  'children.c',
  'session.c',
)

jar_sources = files(
  'jar/Agent.java',
  'jar/Background.java',
  'jar/Bytes.java',
  'jar/Child.java',
  'jar/Door.java',
  'jar/Failure.java',
  'jar/Flags.java',
  'jar/Head.java',
  'jar/Host.java',
  'jar/Json.java',
  'jar/Launcher.java',
  'jar/Log.java',
  'jar/Misuse.java',
  'jar/ProxyVariables.java',
  'jar/Session.java',
  'jar/Trust.java',
  'jar/Url.java',
  'jar/WebSocket.java',
)

javac = find_program('javac', required: get_option('agent_jar'))
# Newer JDKs warn that release 8 is old; that is the one warning left out.
javac_flags = ['--release', '8', '-encoding', 'UTF-8', '-Xlint:all,-options']
javac_works = javac.found() and run_command(javac, javac_flags, '-version', check: false).returncode() == 0

if get_option('agent_jar').require(javac_works, error_message: 'it needs JDK 9 or later').allowed()
  sources += custom_target('agent.jar',
    input: jar_sources,
    output: ['agent.jar', 'agent_jar.c'],
    command: [find_program('pack_jar.py'), meson.project_version(), '@OUTPUT@',
              javac, javac_flags, get_option('werror') ? ['-Werror'] : [], '@INPUT@'])[1]
else
  sources += files('no_jar.c')
endif
