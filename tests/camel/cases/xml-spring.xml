<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:c="http://camel.apache.org/schema/spring"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:o="urn:orders"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://camel.apache.org/schema/spring http://camel.apache.org/schema/spring/camel-spring.xsd">
  <bean id="stopping" class="org.apache.camel.impl.engine.DefaultShutdownStrategy">
    <property name="timeout" value="20"/>
    <property name="shutdownNowOnTimeout" value="true"/>
  </bean>
  <bean id="joined" class="org.apache.camel.processor.aggregate.StringAggregationStrategy">
    <property name="delimiter" value="+"/>
  </bean>

  <c:camelContext id="shop" threadNamePattern="worker of #name#" errorHandlerRef="parked">
    <c:propertyPlaceholder id="properties" location="file:xml-spring/app.properties"/>
    <c:errorHandler id="parked" type="DeadLetterChannel" deadLetterUri="direct:parked" redeliveryPolicyRef="twice"/>
    <c:threadPoolProfile id="small" poolSize="1" maxPoolSize="1"/>
    <c:threadPool id="packers" threadName="Packer" poolSize="1" maxPoolSize="1"/>
    <c:redeliveryPolicyProfile id="twice" maximumRedeliveries="2" redeliveryDelay="0"/>
    <c:onException>
      <c:exception>java.io.IOException</c:exception>
      <c:continued><c:constant>true</c:constant></c:continued>
      <c:log message="= went on after ${exception.message}"/>
    </c:onException>

    <c:route id="main">
      <c:from uri="timer:once?delay=0&amp;repeatCount=1"/>
      <c:log message="= {{greeting}} in ${camelId}; ${properties:greeting}"/>
      <c:setBody><c:constant><![CDATA[<order xmlns="urn:orders"><item>pen</item><item>ink</item></order>]]></c:constant></c:setBody>
      <c:to uri="direct:items"/>
      <c:log message="= ${body}"/>
      <c:doTry>
        <c:throwException exceptionType="java.lang.IllegalStateException" message="closed"/>
        <c:doCatch>
          <c:exception>java.io.IOException</c:exception>
          <c:exception>java.lang.RuntimeException</c:exception>
          <c:log message="= caught ${exception.class.simpleName}"/>
        </c:doCatch>
        <c:doFinally><c:log message="= finally"/></c:doFinally>
      </c:doTry>
      <c:throwException exceptionType="java.io.IOException" message="a full disk"/>
      <c:threads executorService="packers"/>
      <c:log message="= on ${threadName}"/>
      <c:threads executorService="small"/>
      <c:log message="= on ${threadName}"/>
      <c:throwException exceptionType="java.lang.IllegalArgumentException" message="no such item"/>
    </c:route>

    <c:route>
      <c:from uri="direct:items"/>
      <c:split aggregationStrategy="joined">
        <c:xpath>/o:order/o:item/text()</c:xpath>
        <c:choice>
          <c:when>
            <c:simple>${bodyAs(String)} == 'pen'</c:simple>
            <c:setBody><c:simple trim="false"> ${body} </c:simple></c:setBody>
          </c:when>
          <c:otherwise>
            <c:setBody>
              <c:simple>
                ${uppercase()}
              </c:simple>
            </c:setBody>
          </c:otherwise>
        </c:choice>
      </c:split>
    </c:route>

    <c:route>
      <c:from uri="direct:parked"/>
      <c:log message="= parked: ${exception.message}"/>
      <c:log message="END"/>
    </c:route>
  </c:camelContext>
</beans>
