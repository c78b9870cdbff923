// One or more values of each class, and the classes that have only static methods. Every method is tried on them.
import groovy.text.*
import java.time.*
import java.util.concurrent.*

def zone = ZoneId.of('Europe/Paris'), time = ZonedDateTime.of(2024, 3, 31, 1, 30, 0, 5, zone), map = [a: 1, b: [2]]
def xml = '<a k="v">t<b/><b>1</b></a>', template = new SimpleTemplateEngine().createTemplate('$a<% %>')
[
    null, true, 0, 1, 2, -1, 40, Integer.MIN_VALUE, Long.MIN_VALUE, 1L << 40, 2.50, 1e-30, 0.1f, Double.NaN, 7G, (byte) -1,
    '', 'a', 'é😀\u0000', '1', "${'UTF-8'}", 'x' as char, '../a//b/', 'http://h:1/%41?q#f', "yyyy-MM-dd'T[HH]z", '#,##0.0', xml, '<%', '${',
    [], [3, 1, 2], [[1], ['a', null]], [2, 1] as Set, ['b', 'a'] as TreeSet, [1, 2] as Queue, [1] as Stack, 'ab'.bytes, 'a b'.split(),
    1..3, 3..<3, 'a'..'c', [1, 2, 3].subList(1, 2), Arrays.asList(1), [1].asImmutable(), ([1] as Set).asImmutable(), new Tuple2(1, 2),
    map, map.keySet(), map.values(), map.entrySet(), map.find { true }, new HashMap(map), new TreeMap(map), new ConcurrentHashMap(map),
    new Properties(), [:].withDefault { 1 }, new Expando(), net.sf.json.JSONObject.fromObject(map), net.sf.json.JSONArray.fromObject([1]),
    { it }, { a, b -> -1 }, { Object... any -> map.clear(); map.c = 1; [1, 2] }, { throw new IOException() }, new IOException('e'),
    ~/(a)|$/, 'ab' =~ /(a)(c)?/, new StringBuilder('é'), [1, 2].iterator(), map.iterator(), [1, 2].stream(), Optional.empty(),
    new Date(0), new Date(Long.MAX_VALUE), Calendar.instance, TimeZone.getTimeZone(zone), new java.text.SimpleDateFormat('yy E z'), zone,
    ZoneOffset.UTC, time, time.toInstant(), time.toLocalDate(), time.toLocalTime(), time.toLocalDateTime(), time.toOffsetDateTime(),
    Duration.ofSeconds(Long.MAX_VALUE), Period.ofYears(1), DayOfWeek.MONDAY, Month.MAY, TimeUnit.DAYS, java.time.temporal.ChronoUnit.YEARS,
    java.time.temporal.ChronoUnit.NANOS, java.time.format.DateTimeFormatter.ISO_DATE_TIME, new groovy.time.TimeDuration(1, 2, 3, 4),
    new URI('a:b'), new URI('//h/p'), new URL('http://h'), new File('/'), java.nio.file.Paths.get('a/b'), Locale.US, new Random(1),
    new StringWriter(), new ByteArrayOutputStream(), new StringReader('a\r'), new ByteArrayInputStream('a'.bytes), Base64.encoder, Base64.decoder,
    java.security.MessageDigest.getInstance('MD5'), javax.crypto.Mac.getInstance('HmacMD5'), new BigInteger(1, ('a' * 9).bytes),
    java.math.RoundingMode.UP, new java.text.DecimalFormat('#.#%'), new java.util.concurrent.atomic.AtomicLong(),
    new java.util.concurrent.atomic.AtomicReference(), new SimpleTemplateEngine(), new StreamingTemplateEngine(), template, template.make(map),
    new XmlSlurper(), new XmlSlurper().parseText(xml), new XmlParser().parseText(xml), new XmlParser().parseText(xml).b,
    new groovy.json.JsonSlurper(), new groovy.json.JsonBuilder(map), new org.yaml.snakeyaml.Yaml(), java.util.stream.Collectors.joining(),
    Math, Arrays, Collections, Objects, Comparator, UUID, URLEncoder, URLDecoder, PrintWriter, BufferedReader, groovy.json.JsonOutput,
    groovy.time.TimeCategory, org.apache.commons.lang.StringUtils, java.nio.file.Paths,
]
