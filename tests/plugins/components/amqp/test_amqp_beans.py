"""The ways in which Java applications configure a broker. Each must read a queue that requires authentication."""

import shutil
import signal
from pathlib import Path

import pytest

from amqp_fixture import AmqpFixture
from artemis_broker import PASSWORD, USER
from command import BUILD, DROVER, REAL_ROUTES, get_logged_messages, stop_process

ACTIVEMQ = "org.apache.activemq.ActiveMQConnectionFactory"
QPID = "org.apache.qpid.jms.JmsConnectionFactory"
JMS = "org.apache.camel.component.jms.Jms"
CREDENTIALS = '<property name="userName" value="{{user}}"/><property name="password"><value>${login}</value></property>'
YAML_FACTORY = '{name: %s, type: %s, properties: {remoteURI: "{{url}}", username: "{{user}}", password: "%s"}}'


def build_xml(beans, scheme, query=""):
    return (
        "route.xml",
        f"""<beans xmlns:p="http://www.springframework.org/schema/p" xmlns:amq="urn:activemq">
      {beans}<camelContext>
      <route><from uri="{scheme}:private.{{{{source}}}}{query}"/><log message="got ${{body}}"/></route>
      </camelContext></beans>""",
    )


def build_yaml(scheme, extra_keys="", beans=""):
    return (
        "route.yaml",
        f"""- beans: [{beans}]
- from: {{uri: "{scheme}:private.{{{{source}}}}", steps: [log: "got ${{body}}"]{extra_keys}}}""",
    )


CASES = {
    "component": build_xml(
        f"""<bean id="activemq" class="org.apache.activemq.camel.component.ActiveMQComponent">
      <property name="brokerURL" value="${{url}}"/>{CREDENTIALS}</bean>""",
        "activemq",
    ),
    "nested": build_xml(
        f"""<bean id="ordersJms" class="{JMS}Component"><property name="connectionFactory">
      <bean class="{QPID}"><constructor-arg value="{{{{user}}}}"/><constructor-arg value="${{login}}"/>
      <constructor-arg value="${{url}}"/></bean></property></bean>""",
        "ordersJms",
    ),
    "pooled": build_xml(
        f"""<bean id="jms" class="{JMS}Component" p:configuration-ref="settings"/>
      <bean id="settings" class="{JMS}Configuration"><property name="connectionFactory"><ref bean="pool"/></property>
        <property name="concurrentConsumers" value="10"/></bean>
      <bean id="pool" class="org.apache.activemq.pool.PooledConnectionFactory" init-method="start">
        <property name="maxConnections" value="8"/><property name="connectionFactory" ref="plain"/></bean>
      <bean id="plain" class="{ACTIVEMQ}"><constructor-arg value="${{url}}"/>{CREDENTIALS}</bean>""",
        "jms",
    ),
    "in-a-uri": build_xml(
        '<amq:connectionFactory id="one" brokerURL="${url}" userName="${user}" password="${login}"/>',
        "jms",
        "?connectionFactory=#one&amp;concurrentConsumers=2",
    ),
    "by-its-type": build_yaml("amqp", beans=YAML_FACTORY % ("only", QPID, "{{login}}")),
    "in-parameters": build_yaml(
        "jms",
        ', parameters: {connectionFactory: "#bean:right"}',
        ", ".join(YAML_FACTORY % (name, QPID, login) for name, login in [("wrong", "wrong"), ("right", "{{login}}")]),
    ),
    "properties": (
        *build_yaml("jms"),
        f"camel.beans.mine=#class:{ACTIVEMQ}",
        "camel.beans.mine.brokerURL={{url}}",
        "camel.beans.mine.user={{user}}",
        "camel.beans.mine.password={{login}}",
        "camel.component.jms.connection-factory=#mine",
    ),
    "quarkus": (
        *build_yaml("amqp"),
        "quarkus.qpid-jms.url={{url}}",
        "quarkus.qpid-jms.username={{user}}",
        "quarkus.qpid-jms.password={{login}}",
        "quarkus.qpid-jms.wrap=true",
    ),
    "other-name": (
        *build_yaml("second"),
        "camel.component.second.broker-url={{url}}",
        "drover.component.second.same-as=jms",
        "camel.component.second.username={{user}}",
        "camel.component.second.password={{login}}",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_finds_the_broker(drover, case):
    fixture = AmqpFixture(drover)
    fixture.client.send(f"private.{fixture.source}", ["a"])
    name, content, *properties = CASES[case]
    drover.write(
        "application.properties",
        "\n".join(
            [f"source={fixture.source}", f"url={fixture.broker.url}", f"user={USER}", f"login={PASSWORD}", *properties]
        ),
    )
    running = drover.start("run", drover.write(name, content), "--max-messages", 1)
    assert running.wait() == 0 and get_logged_messages(running, "got") == ["a"] and PASSWORD not in running.output, (
        running.output
    )


@pytest.mark.parametrize(
    "beans, expected_error",
    [
        (
            f'<bean id="jms" class="{JMS}Component"><property name="connectionFactory">'
            '<bean class="com.example.Factory"/></property></bean>',
            '"com.example.Factory" is no connection factory',
        ),
        (
            f'<bean id="jms" class="{JMS}Component" p:connectionFactory-ref="absent"/>',
            '"absent" is no connection factory',
        ),
        (f'<bean id="jms" class="{JMS}Component" p:transacted="true"/>', "transacted=true is not supported"),
        (f'<bean id="a" class="{ACTIVEMQ}" p:redeliveryPolicy="mine"/>', "redeliveryPolicy"),
        (f'<bean id="a" class="{QPID}" p:connectionFactory-ref="a" p:targetConnectionFactory-ref="a"/>', "in a circle"),
        (f'<bean id="a" class="{QPID}"/><bean id="b" class="{QPID}"/>', "not the only"),
    ],
)
def test_rejects_unsupported_beans(drover, beans, expected_error):
    route = drover.write(*build_xml(beans, "jms"))
    assert expected_error in drover("check", route, "-p", "source=a", status=2)


def test_a_reload_imports_the_beans_again(drover):
    broker_url = AmqpFixture(drover).broker.url

    def write_route(credentials):
        return drover.write(
            "route.yaml",
            f"""- beans: [{{name: factory, type: {QPID}, properties: {{remoteURI: "{broker_url}", {credentials}}}}}]
- route: {{id: a, autoStartup: false, from: {{uri: "jms:a", steps: [log: x]}}}}""",
        )

    running = drover.start("run", write_route("username: old, password: a"))
    running.wait_for_line("Started in")
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("0 changed, 0 added, 0 removed, 1 unchanged")
    write_route("username: new, password: a")
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("1 changed, 0 added, 0 removed, 0 unchanged")
    stop_process(running)


def test_other_beans_do_not_load_the_plugin(drover):
    bean = "{name: policy, type: org.apache.camel.processor.errorhandler.RedeliveryPolicy}"
    running = drover.start("run", drover.write(*build_yaml("seda", beans=bean)), "-p", "source=a")
    running.wait_for_line("Started in")
    mappings = Path(f"/proc/{running.process.pid}/maps").read_text()
    assert "component-seda" in mappings and "component-amqp" not in mappings
    stop_process(running)


def test_a_missing_plugin_is_named(drover):
    # The command finds the library in $ORIGIN/../libcore, and the library finds the plugin directory next to itself.
    plugin_directory = drover.directory / "libcore/drover-1.0"
    plugin_directory.mkdir(parents=True)
    shutil.copy(BUILD / "libcore/libdrover-1.0.so.1", plugin_directory.parent)
    (drover.directory / "tools").mkdir()
    program = shutil.copy(DROVER, drover.directory / "tools")
    shutil.copy(BUILD / "plugins/drover-format-yaml.so", plugin_directory)
    route = drover.write(*build_yaml("jms", beans=f"{{name: factory, type: {QPID}}}"))
    output = drover("check", route, "-p", "source=a", status=2, program=program)
    assert f'route.yaml:1:33: "{QPID}" requires the amqp plugin' in output
    assert "no plugin directory contains drover-component-amqp.so" in output


@pytest.mark.skipif(not REAL_ROUTES.exists(), reason=f"there is no {REAL_ROUTES}")
def test_a_public_file_runs_with_only_a_url(drover):
    running = drover.start(
        "run",
        REAL_ROUTES / "yaml-amqp-send-receive",
        "-p",
        "camel.component.timer.delay=0",
        "-p",
        f"quarkus.qpid-jms.url={AmqpFixture(drover).broker.url}",
    )
    running.wait_for_line("Body: Hello Camel K")
    stop_process(running)
