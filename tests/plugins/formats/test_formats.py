"""Tests of the XML format, declarations, profiles, and the output of `check` and `graph`."""

import re

import pytest

FROM_ONCE = '<from uri="timer:once?delay=0&amp;repeatCount=1"/>'
ROUTE = f'<route>{FROM_ONCE}<log message="ran"/></route>'


def run_once(drover, *arguments):
    return drover("run", *arguments, "--max-messages", 1)


@pytest.mark.parametrize(
    "text",
    [
        ROUTE,
        f"<routes>{ROUTE}</routes>",
        f"<camel>{ROUTE}</camel>",
        '<!DOCTYPE camelContext SYSTEM "absent.dtd">'
        f'<camelContext trace="false" autoStartup="true">{ROUTE}</camelContext>',
        f'<beans><routeContext id="r">{ROUTE}</routeContext>'
        '<camelContext><routeContextRef ref="r"/></camelContext></beans>',
        '<blueprint xmlns:cm="urn:cm"><cm:property-placeholder persistent-id="p"><cm:default-properties>'
        '<cm:property name="word" value="ran"/></cm:default-properties></cm:property-placeholder>'
        f"<camelContext>{ROUTE.replace('ran', '{{word}}')}</camelContext></blueprint>",
        re.sub(r"<(/?)", r"<\1x:", ROUTE).replace("<x:route", '<x:route xmlns:x="urn:any"'),
        f'<?xml version="1.0" encoding="UTF-16"?>{ROUTE}'.encode("utf-16"),
    ],
    ids=["route", "routes", "camel", "context", "beans", "blueprint", "prefix", "utf-16"],
)
def test_each_root_element(drover, text):
    assert re.search(r"\bran$", run_once(drover, drover.write("route.xml", text)), re.MULTILINE)


@pytest.mark.parametrize(
    "text, expected_error",
    [
        ("", "route.xml:1:1: the document is empty"),
        ("<routes>\n  <route>\n</routes>", "route.xml:3:"),
        ("<project/>", "route.xml:1:1: <project> cannot be the root element of a route file"),
        ('<!DOCTYPE routes [<!ENTITY e SYSTEM "secret">]><routes>&e;</routes>', "may declare no entity"),
        (f'<route>{FROM_ONCE}\n  <log message="é"/><lgo\n message="x"/></route>', 'route.xml:2:21: unknown step "lgo"'),
        (f"<route>{FROM_ONCE}<setBody>hello</setBody></route>", "<setBody> cannot contain text"),
        (f"<route>{FROM_ONCE}{FROM_ONCE}<stop/></route>", '"from" twice'),
        (f"<route>{FROM_ONCE}{'<pipeline>' * 200}{'</pipeline>' * 200}</route>", "nested too deeply"),
        (f'<beans><bean id="b" class="com.example.B"/>{ROUTE}</beans>', "drover_context_register"),
        (f'<routes><threadPool poolSize="1"/>{ROUTE}</routes>', "needs an id"),
        (f'<routes><threadPool id="p" poolSise="1"/>{ROUTE}</routes>', 'did you mean "pool-size"'),
        (f'<routes><threadPool id="p" poolSize="9" maxPoolSize="1"/>{ROUTE}</routes>', "max-pool-size"),
        (f'<routes><propertyPlaceholder location="absent.properties"/>{ROUTE}</routes>', "there is no file"),
        (f'<camelContext errorHandlerRef="absent">{ROUTE}</camelContext>', 'unknown error handler "absent"'),
        (
            f'<camelContext errorHandlerRef="h"><errorHandler id="h" redeliveryPolicyRef="h"/>{ROUTE}</camelContext>',
            '"h" is not a valid redelivery policy',
        ),
        (f'<route>{FROM_ONCE}<to uri="ref:absent"/></route>', 'unknown endpoint "absent"'),
        (
            f'<route routeConfigurationId="absent">{FROM_ONCE}<stop/></route>',
            'no routeConfiguration has the id "absent"',
        ),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_xml_is_rejected(drover, text, expected_error):
    assert expected_error in drover("check", drover.write("route.xml", text), status=2)


def test_declarations(drover):
    drover.write("src/main/resources/app.properties", "threads=1\ndirectory=out\n")
    path = drover.write(
        "src/main/resources/META-INF/route.xml",
        f"""
      <beans>
        <threadPool id="one" threadName="Only" poolSize="{{{{threads}}}}" maxPoolSize="1"/>
        <camelContext threadNamePattern="#name# of #camelId#" id="shop">
          <propertyPlaceholder location="classpath:app.properties,file:absent.properties;optional=true"/>
          <endpoint id="out" uri="file:{{{{directory}}}}"><property key="fileName" value="a&amp;b"/></endpoint>
          <route>{FROM_ONCE}
            <threads executorServiceRef="one"><setBody><simple>${{threadName}}</simple></setBody></threads>
            <to ref="out"/>
          </route>
        </camelContext>
      </beans>""",
    )
    run_once(drover, path)
    assert (drover.directory / "out/a&b").read_text() == "Only of shop"
    run_once(drover, path, "-p", "camel.springboot.name=other")
    assert (drover.directory / "out/a&b").read_text() == "Only of other"


def test_default_profile_and_shutdown_bean_are_applied(drover):
    path = drover.write(
        "route.xml",
        f"""
      <beans>
        <bean class="org.apache.camel.impl.engine.DefaultShutdownStrategy">
          <property name="timeout" value="50"/><property name="timeUnit"><value>MILLISECONDS</value></property>
        </bean>
        <camelContext>
          <threadPoolProfile id="all" defaultProfile="true" poolSize="{{{{size:1}}}}" maxPoolSize="2"/>
          <route>{FROM_ONCE}<log message="began"/><delay><constant>30000</constant></delay></route>
        </camelContext>
      </beans>""",
    )
    assert "max-pool-size" in drover("check", path, "-p", "size=3", status=2)
    running = drover.start("run", path)
    running.wait_for_line("began")
    running.send_signal()
    assert running.wait() == 3


def test_profiles_and_user_defined_keys(drover):
    drover.write("application.properties", "camel.shop.word=plain\ncamel.jbang.dependencies=x\n")
    drover.write("application-dev.properties", "camel.shop.word=developing\n")
    drover.write("route.xml", ROUTE.replace("ran", "it is {{camel.shop.word}}"))
    assert "it is plain" in run_once(drover, ".")
    assert "it is developing" in run_once(drover, "route.xml", "-p", "camel.main.profile=dev")
    assert "camel.shop.wrod" in drover("check", ".", "-p", "camel.shop.wrod=1", status=2)


def test_check_reports_all_errors(drover):
    drover.write("application.properties", "camel.main.nonsense=1\n")
    drover.write("broken.yaml", "- from: [")
    drover.write(
        "route.xml",
        """<camel>
      <bean name="b" type="com.example.B"/>
      <rest path="/"/>
      <onException><exception>java.lang.Exception</exception><saga/></onException>
      <route><from uri="ftp:a"/><marshal/><setBody><groovy>1</groovy></setBody><to uri="log:a?colour=red"/></route>
      <route><from uri="direct:a"/><log message="{{absent}}"/></route>
      <route><from uri="direct:b"/><log message="${nothing}"/></route>
    </camel>""",
    )
    drover.write("more.xml", '<route><from uri="direct:c"/><process ref="unregistered"/></route>')
    lines = drover("check", ".", status=2).splitlines()
    for word in [
        'main.nonsense"',
        "broken.yaml",
        "com.example.B",
        '"rest"',
        '"saga"',
        '"ftp"',
        '"marshal"',
        '"groovy"',
        '"colour"',
        '"absent"',
        '"nothing"',
        '"unregistered"',
    ]:
        assert sum(word in line for line in lines) == 1, (word, lines)


GRAPH_ROUTES = """<camel>
  <threadPool id="shared" poolSize="1"/>
  <route id='a "b" &lt;c>'>
    <from uri="timer:t?period=5"/><threads executorService="shared"/><to uri="seda://q?size=5"/><to uri="seda:q"/>
  </route>
  <route id="d"><from uri="seda:q"/><wireTap uri="log:tap" executorService="shared"/></route>
</camel>"""


def test_graph_as_mermaid(drover):
    assert drover("graph", drover.write("route.xml", GRAPH_ROUTES)).split("\n  ") == [
        "flowchart LR",
        'n1(["timer:t"])',
        'n2["a #34;b#34; #60;c#62;"]',
        "n1 -->|from| n2",
        'n3{{"pool shared"}}',
        "n2 -.->|threads| n3",
        'n4(["seda:q"])',
        "n2 -->|to| n4",
        'n5["d"]',
        "n4 -->|from| n5",
        'n6(["log:tap"])',
        "n5 -->|wireTap| n6",
        "n5 -.->|wireTap| n3\n",
    ]


def test_graph_as_dot(drover):
    output = drover("graph", drover.write("route.xml", GRAPH_ROUTES), "--format", "dot")
    assert output.startswith("digraph routes {") and output.endswith("}\n")
    assert r'n2 [shape=box, label="a \"b\" <c>"];' in output and 'n2 -> n3 [label="threads", style=dotted];' in output


def test_mock_counts(drover):
    path = drover.write(
        "route.xml",
        """<route>
      <from uri="scheduler:s?initialDelay=0&amp;greedy=true&amp;repeatCount=4"/>
      <setBody><constant>tick</constant></setBody><to uri="mock:m?log=true&amp;reportGroup=2"/></route>""",
    )
    output = drover("run", path, "--max-messages", 4)
    assert "m received message 3: tick" in output and re.findall(r"has received (\d)", output) == ["2", "4"]


def test_yaml_str_tag_keeps_null_as_a_string(drover):
    path = drover.write(
        "route.yaml",
        "- from: {uri: 'timer:t?delay=0', steps: [setBody: {constant: !!str null}, log: 'it is <${body}>']}",
    )
    assert "it is <null>" in drover("run", path, "--max-messages", 1)


def test_scheduler_delay_starts_when_a_message_completes(drover):
    path = drover.write(
        "route.xml",
        """<route>
      <from uri="scheduler:s?initialDelay=0&amp;delay=100&amp;synchronous=true"/>
      <log message="at ${date:millis}"/><delay><constant>100</constant></delay></route>""",
    )
    first, second = map(int, re.findall(r" at (\d+)", drover("run", path, "--max-messages", 2))[:2])
    assert second - first >= 199


def test_legacy_syntax_and_resources(drover):
    drover.write("routes/letter.txt", "Dear ${body}")
    path = drover.write(
        "routes/route.xml",
        f"""<routes>
      <route>{FROM_ONCE}
        <enrich uri="direct:name"/><inOut uri="seda:write"/>
        <filter><simple>1 == 2 and 1 == 1 or ${{body}} contains 'Dear'</simple><log message="got ${{body}}"/></filter>
        <filter><simple>1 == 1 and 1 == 2</simple><log message="wrong"/></filter><log message="END"/>
      </route>
      <route><from uri="direct:name"/><setBody><constant>reader</constant></setBody></route>
      <route><from uri="seda:write"/><setBody><simple>resource:classpath:letter.txt</simple></setBody></route>
    </routes>""",
    )
    running = drover.start("run", path)
    running.wait_for_line("END")
    assert running.count("got Dear reader") == 1 and running.count("wrong") == 0
