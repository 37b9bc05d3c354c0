// Escapes symbol names and paths, so that VS Code does not interpret them as markup.

/** For code lenses, quick picks and the status bar, which turn `$(name)` into an icon. */
export function escapeIcons(text: string): string {
  return text.replaceAll('$(', '\\$(');
}

/** For notifications, which turn `[text](target)` into a link that can run a command. */
export function escapeLinks(text: string): string {
  return text.replaceAll('](', '] (');
}
