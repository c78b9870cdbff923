// Compiles the stubs, and then runs the checks with them. Usage: groovy run.groovy DIRECTORY_OF_SCRIPTS
import org.codehaus.groovy.control.CompilationUnit
import org.codehaus.groovy.control.CompilerConfiguration

def here = new File(getClass().protectionDomain.codeSource.location.toURI()).parentFile
def classes = new File(args[0], 'classes')
def unit = new CompilationUnit(new CompilerConfiguration(targetDirectory: classes))
new File(here, 'stubs.groovy').text.split(/(?m)^(?=package )/).tail().eachWithIndex { source, index ->
    unit.addSource("stub${index}.groovy", source)
}
unit.compile()
def loader = new GroovyClassLoader(getClass().classLoader)
loader.addClasspath(classes.path)
new GroovyShell(loader, new Binding(scripts: new File(args[0]), loader: loader)).evaluate(new File(here, 'checks.groovy'))
