TimeZone.setDefault(TimeZone.getTimeZone('UTC'))
Locale.setDefault(Locale.US)

String outcome(String source) {
    Script script
    try {
        script = new GroovyShell().parse(source)
    } catch (Exception ignored) {
        return 'refused'
    }
    try {
        def value = script.run()
        return "${value}"
    } catch (Throwable thrown) {
        return 'throws ' + (thrown.class.simpleName - 'Power')
    }
}

String row(String source) {
    "  => «${outcome(source.replace('↵', '\n')).replace('\n', '↵').replace('\r', '␍')}»"
}

if (args == ['--table']) {
    def table = System.in.readLines('UTF-8').collect { "$it\n${row(it)}\n" }.join()
    System.out.write(('# Each script is one line. Under it is what Groovy 2.4 gives: see ./compare.\n' + table).getBytes('UTF-8'))
    return System.out.flush()
}

def cases = args.collectMany { new File(it).readLines('UTF-8').findAll { it && !it.startsWith('#') }.collate(2) }
def wrong = cases.count { source, expected ->
    def actual = row(source)
    if (actual != expected)
        println "$source\n$expected in the table\n$actual on Groovy"
    actual != expected
}
println "${cases.size() - wrong} of ${cases.size()} agree with Groovy ${GroovySystem.version}."
System.exit(wrong ? 1 : 0)
