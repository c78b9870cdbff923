TimeZone.setDefault(TimeZone.getTimeZone('UTC'))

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

def cases = args.collectMany { new File(it).readLines('UTF-8').findAll { it && !it.startsWith('#') }.collate(2) }
def wrong = cases.count { source, expected ->
    def actual = "  => «${outcome(source.replace('↵', '\n')).replace('\n', '↵').replace('\r', '␍')}»"
    if (actual != expected)
        println "$source\n$expected in the table\n$actual on Groovy"
    actual != expected
}
println "${cases.size() - wrong} of ${cases.size()} agree with Groovy ${GroovySystem.version}."
System.exit(wrong ? 1 : 0)
