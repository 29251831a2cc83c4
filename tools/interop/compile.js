// Fetches the jars that pom.xml names and compiles java/, both into .tools/ and only when they have changed.
const { spawnSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { findTool, LOCAL_TOOLS } = require('../../test/support/tools');

const POM = path.join(__dirname, 'pom.xml');
const SOURCES = path.join(__dirname, 'java');
const FOLDER = path.join(LOCAL_TOOLS, 'interop');

/** Has `fill` make a folder anew, unless it was last made from the same files. */
function madeFrom(name, files, fill) {
  const folder = path.join(FOLDER, name);
  const stamp = path.join(folder, 'made-from');
  const hash = files
    .reduce((sum, file) => sum.update(fs.readFileSync(file)), createHash('sha256'))
    .digest('hex');
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === hash) return folder;
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder, { recursive: true });
  fill(folder);
  fs.writeFileSync(stamp, hash);
  return folder;
}

function runTool(name, args, failure) {
  const { status, error } = spawnSync(findTool(name), args, { stdio: 'inherit' });
  if (status !== 0) throw new Error(`${failure} ${error?.message ?? 'Mend what it reports above.'}`);
}

/** Gives the `java` of the compiler's JDK, and the class path. `prefix` starts the names of its folders. */
function compileProject({ what, prefix, pom, sources }) {
  const jarFolder = madeFrom(`${prefix}jars`, [pom], (folder) => {
    console.log(`Fetching ${what} with Maven`);
    const flags = ['--batch-mode', '--quiet', '--strict-checksums', '--file', pom];
    const goal = ['dependency:copy-dependencies', `-DoutputDirectory=${folder}`];
    runTool('maven', [...flags, ...goal], `Maven could not fetch ${what}.`);
  });
  const names = fs.readdirSync(jarFolder).filter((name) => name.endsWith('.jar'));
  const jars = names.map((name) => path.join(jarFolder, name));

  const javac = fs.realpathSync(findTool('javac'));
  const classes = madeFrom(`${prefix}classes`, [pom, ...sources], (folder) => {
    const flags = [
      '--release',
      '17',
      '-encoding',
      'UTF-8',
      '-proc:none',
      '-cp',
      jars.join(path.delimiter),
      '-d',
      folder,
    ];
    runTool('javac', [...flags, ...sources], 'javac failed. It must be of Java 17 or later.');
  });
  return { java: path.join(path.dirname(javac), 'java'), classPath: [classes, ...jars] };
}

/** Also gives the name of IBM's jar. */
function compile() {
  const sources = fs.readdirSync(SOURCES).map((name) => path.join(SOURCES, name));
  const project = compileProject({ what: "IBM's Java client", prefix: '', pom: POM, sources });
  const jar = project.classPath.find((entry) => path.basename(entry).includes('allclient'));
  return { ...project, client: path.basename(jar, '.jar') };
}

module.exports = { compile, compileProject, FOLDER };
