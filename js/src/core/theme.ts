/** Colours, for whatever the page behind the view is. Red is up and blue is down, everywhere. */

import { hcl, rgb } from "d3-color";

const LIGHT = {
  dark: false,
  ink: "#1d2129",
  muted: "#626a76",
  rule: "#c9ced6",
  grid: "#eaecf0",
  up: "#cf2f4a",
  down: "#2169c4",
  neutral: "#f5f3f0",
  marks: "#0f6f7c",
  rest: "#a9afb9",
  selected: "#7539d1",
  focus: "#b86200",
  ramp: ["#e8b931", "#7cb955", "#1fa088", "#2a6f9b", "#46327e"],
  // Neither orange nor violet, which mark the focus and the selection.
  categories: ["#0f8b8d", "#d45fa6", "#8db32c", "#4b93d9", "#6b4a3a", "#1f5c3a", "#27408b"],
};

const DARK: typeof LIGHT = {
  dark: true,
  ink: "#e9ebef",
  muted: "#a0a7b3",
  rule: "#4d535d",
  grid: "#292d33",
  up: "#f7697f",
  down: "#5ea5f5",
  neutral: "#2b2d32",
  marks: "#54c4d0",
  rest: "#6a717c",
  selected: "#b994ff",
  focus: "#ffb347",
  ramp: ["#f2d24b", "#8fd065", "#2dbba0", "#4795cf", "#8a72db"],
  categories: ["#35bdbf", "#ee85c4", "#b5d84f", "#6fb1f2", "#b08f80", "#3f9f66", "#d5e3ff"],
};

export type Theme = typeof LIGHT & { paper: string };

const known = new Map<string, Theme>();

export function themeAt(element: Element): Theme {
  let paper = "rgb(255, 255, 255)";
  for (let above: Element | null = element; above; above = above.parentElement) {
    const colour = getComputedStyle(above).backgroundColor;
    if (rgb(colour).opacity > 0.9) {
      paper = colour;
      break;
    }
  }
  if (!known.has(paper)) known.set(paper, { ...(hcl(paper).l < 50 ? DARK : LIGHT), paper });
  return known.get(paper) as Theme;
}

export function applyTheme(root: HTMLElement, theme: Theme): void {
  for (const name of ["ink", "muted", "rule", "grid", "up", "down", "selected", "focus", "paper"] as const) {
    root.style.setProperty(`--xw-${name}`, theme[name]);
  }
  root.style.colorScheme = theme.dark ? "dark" : "light";
}

export function onThemeChange(callback: () => void, signal: AbortSignal): void {
  // A theme's stylesheet may arrive a moment after the attribute that announces it.
  const observer = new MutationObserver(() => {
    for (const delay of [0, 300, 1500]) setTimeout(callback, delay);
  });
  for (const element of [document.documentElement, document.body])
    observer.observe(element, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", callback, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
}
