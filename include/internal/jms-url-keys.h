/* The settings from which Quarkus and Spring Boot create a JMS connection factory. The library loads the amqp plugin
 * when it sees one, and the plugin imports it. */

#pragma once

/* Separated by spaces. */
#define JMS_URL_KEYS                                                                                                   \
  "quarkus.qpid-jms.url quarkus.artemis.url spring.activemq.broker-url spring.artemis.broker-url "                     \
  "amqphub.amqp10jms.remote-url"
