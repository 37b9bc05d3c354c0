// A copy of a sample project, in a directory whose name contains non-ASCII and glob characters.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

export const repositoryRoot = path.resolve(import.meta.dirname, '../../..');

export class Project {
  constructor(parentDirectory, sample, name = 'café [1]') {
    this.root = path.join(parentDirectory, name);
    fs.cpSync(path.join(repositoryRoot, 'tests/projects', sample), this.root, { recursive: true });
  }

  resolvePath(relativePath) {
    return path.join(this.root, relativePath);
  }

  editFile(relativePath, transform) {
    const file = this.resolvePath(relativePath);
    fs.writeFileSync(file, transform(fs.readFileSync(file, 'utf8')));
  }

  /** Turns the sample `c_basic` into a CMake project with an include directory. */
  addCMakeLists() {
    fs.cpSync(path.join(repositoryRoot, 'tests/projects/c_basic_cmake'), this.root, {
      recursive: true,
    });
    fs.mkdirSync(this.resolvePath('include'));
    fs.renameSync(this.resolvePath('src/table.h'), this.resolvePath('include/table.h'));
    return this;
  }

  /** CMake writes `build/compile_commands.json` and an instrumented `build/app`. */
  buildWithCMake() {
    this.addCMakeLists();
    const definitions = [
      '-DCMAKE_C_COMPILER=clang-22',
      '-DCMAKE_C_FLAGS=-fprofile-generate',
      '-DCMAKE_EXPORT_COMPILE_COMMANDS=ON',
    ];
    execFileSync('cmake', ['-B', 'build', ...definitions], { cwd: this.root });
    execFileSync('cmake', ['--build', 'build'], { cwd: this.root });
    return this;
  }

  /** Writes uninstrumented compile commands for `compiler`, and builds an instrumented `build/app`. */
  buildWithCompileCommands(compiler = 'clang-22') {
    fs.mkdirSync(this.resolvePath('build'));
    const sources = fs.globSync('src/*.c', { cwd: this.root });
    const commands = sources.map((file) => ({
      directory: this.root,
      file,
      arguments: [compiler, '-O2', '-c', file],
    }));
    fs.writeFileSync(this.resolvePath('compile_commands.json'), JSON.stringify(commands));
    execFileSync('clang-22', ['-O2', '-fprofile-generate', ...sources, '-o', 'build/app'], {
      cwd: this.root,
    });
    return this;
  }

  recordProfile(iterationCount, profilePath = 'build/default.profraw') {
    const env = { ...process.env, LLVM_PROFILE_FILE: this.resolvePath(profilePath) };
    execFileSync(this.resolvePath('build/app'), [String(iterationCount)], { env });
    return this;
  }
}
