/* Reads a port's certificate and key, from PEM or PKCS #12, into the plain PEM that libmicrohttpd takes. */

#include "server-private.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

/* Strips the "file:" prefix with which Camel names a file resource. */
static const char *
get_path (const char *resource)
{
  return resource != NULL && g_str_has_prefix (resource, "file:") ? resource + strlen ("file:") : resource;
}

static void
append_and_free_pem (GString *text, gnutls_datum_t *pem)
{
  g_string_append_len (text, (const char *) pem->data, pem->size);
  gnutls_free (pem->data);
}

static int
export_keys (gnutls_certificate_credentials_t credentials, GString *certificate, GString *key)
{
  gnutls_x509_privkey_t private_key = NULL;
  gnutls_datum_t pem, raw;
  int result = gnutls_certificate_get_x509_key (credentials, 0, &private_key);

  if (result < 0)
    return result;
  if ((result = gnutls_x509_privkey_export2_pkcs8 (private_key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, &pem))
      >= 0)
    append_and_free_pem (key, &pem);
  gnutls_x509_privkey_deinit (private_key);

  for (guint i = 0; result >= 0 && gnutls_certificate_get_crt_raw (credentials, 0, i, &raw) >= 0; i++)
    if ((result = gnutls_pem_base64_encode2 ("CERTIFICATE", &raw, &pem)) >= 0)
      append_and_free_pem (certificate, &pem);

  return result;
}

gboolean
tls_keys_load (const PortOptions *options, char **certificate, char **key, GError **error)
{
  const char *store = get_path (options->key_store);
  const char *chain = get_path (options->certificate_file);
  const char *key_file = options->key_file != NULL ? get_path (options->key_file) : chain;
  GString *certificate_text = g_string_new (NULL);
  GString *key_text = g_string_new (NULL);
  gnutls_certificate_credentials_t credentials = NULL;
  int result = gnutls_certificate_allocate_credentials (&credentials);

  if (result >= 0)
    {
      result = store != NULL ? gnutls_certificate_set_x509_simple_pkcs12_file (credentials, store, GNUTLS_X509_FMT_DER,
                                                                               options->password)
                             : gnutls_certificate_set_x509_key_file2 (credentials, chain, key_file, GNUTLS_X509_FMT_PEM,
                                                                      options->password, 0);
      result = result >= 0 ? export_keys (credentials, certificate_text, key_text) : result;
      gnutls_certificate_free_credentials (credentials);
    }

  *certificate = g_string_free (certificate_text, FALSE);
  *key = g_string_free (key_text, FALSE);
  if (result < 0 && store != NULL)
    g_set_error (error, G_TLS_ERROR, G_TLS_ERROR_BAD_CERTIFICATE, "cannot use %s as a PKCS #12 key store: %s", store,
                 gnutls_strerror (result));
  else if (result < 0)
    g_set_error (error, G_TLS_ERROR, G_TLS_ERROR_BAD_CERTIFICATE,
                 "cannot use the certificate in %s with the key in %s: %s", chain, key_file, gnutls_strerror (result));
  return result >= 0;
}
