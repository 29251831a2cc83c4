const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { findTool } = require('./tools');

// Spelt out, so that the result does not depend on the machine's openssl.cnf.
const CONFIGURATION = `
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[server]
subjectAltName = DNS:localhost, IP:127.0.0.1
[client]
extendedKeyUsage = clientAuth
`;

/**
 * Makes a CA and, signed by it, certificates for a server on loopback and for a client. `ca`, `server`
 * and `client` each hold the PEM as `cert` and `key`, and its paths as `certFile` and `keyFile`.
 * `mosquittoConfig` makes `startMosquitto` speak TLS and demand a client certificate. Call `remove` after.
 */
function makeCertificates() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'certificates-'));
  const openssl = (line) =>
    execFileSync(findTool('openssl'), line.split(' '), { cwd: folder, stdio: 'pipe' });
  fs.writeFileSync(path.join(folder, 'openssl.cnf'), CONFIGURATION);

  const [ca, server, client] = ['ca', 'server', 'client'].map((name, index) => {
    const signer = name === 'ca' ? '-signkey ca.key' : '-CA ca.pem -CAkey ca.key';
    openssl(`ecparam -name prime256v1 -genkey -noout -out ${name}.key`);
    openssl(`req -new -config openssl.cnf -key ${name}.key -subj /CN=test-${name} -out ${name}.csr`);
    openssl(
      `x509 -req -in ${name}.csr ${signer} -set_serial ${index + 1} -days 2 -sha256 ` +
        `-extfile openssl.cnf -extensions ${name} -out ${name}.pem`,
    );
    const [certFile, keyFile] = ['pem', 'key'].map((ending) => path.join(folder, `${name}.${ending}`));
    return { certFile, keyFile, cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile) };
  });

  return {
    ca,
    server,
    client,
    mosquittoConfig: [
      `cafile ${ca.certFile}`,
      `certfile ${server.certFile}`,
      `keyfile ${server.keyFile}`,
      'require_certificate true',
    ],
    remove: () => fs.rmSync(folder, { recursive: true, force: true }),
  };
}

module.exports = { makeCertificates };
