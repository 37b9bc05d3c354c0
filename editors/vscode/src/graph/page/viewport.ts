/** CSS pixels per Graphviz point. */
const NATURAL_SCALE = 4 / 3;
/** Keeps the text of a new graph legible. A graph that does not fit at this scale scrolls. */
const MIN_INITIAL_SCALE = 0.95;
const MIN_SCALE = 0.05;
const MAX_SCALE = 4;

/** Zooms and pans an SVG element within a scroll container. */
export class Viewport {
  private svg: SVGSVGElement | undefined;
  private scale = NATURAL_SCALE;

  constructor(private readonly container: HTMLElement) {
    container.addEventListener(
      'wheel',
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY / 400));
      },
      { passive: false },
    );
    container.addEventListener('pointermove', ({ buttons, movementX, movementY }) => {
      if (buttons === 1) container.scrollBy(-movementX, -movementY);
    });
  }

  /** Displays `svg`. If `preserveView` is true, keeps the zoom level and scroll position. */
  setContent(svg: SVGSVGElement | undefined, preserveView: boolean): void {
    const { scrollLeft, scrollTop } = this.container;
    this.svg = svg;
    this.container.replaceChildren(svg ?? '');
    if (preserveView) {
      this.setScale(this.scale);
      this.container.scrollTo(scrollLeft, scrollTop);
    } else {
      this.setScale(Math.max(this.computeScaleToFit(), MIN_INITIAL_SCALE));
      svg?.querySelector('#n0')?.scrollIntoView({ block: 'center', inline: 'center' });
    }
  }

  zoomToFit(): void {
    this.setScale(this.computeScaleToFit());
  }

  /** Multiplies the scale by `factor`, keeping the center of the viewport fixed. */
  zoomBy(factor: number): void {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.container;
    const previousScale = this.scale;
    this.setScale(previousScale * factor);
    const scaleScrollOffset = (offset: number, size: number): number =>
      ((offset + size / 2) * this.scale) / previousScale - size / 2;
    this.container.scrollTo(
      scaleScrollOffset(scrollLeft, clientWidth),
      scaleScrollOffset(scrollTop, clientHeight),
    );
  }

  private computeScaleToFit(): number {
    const { width = 1, height = 1 } = this.svg?.viewBox.baseVal ?? {};
    const { offsetWidth, offsetHeight } = this.container;
    return Math.min((offsetWidth - 1) / width, (offsetHeight - 1) / height, NATURAL_SCALE);
  }

  private setScale(scale: number): void {
    this.scale = Math.min(Math.max(scale, MIN_SCALE), MAX_SCALE);
    for (const dimension of ['width', 'height'] as const) {
      this.svg?.setAttribute(dimension, String(this.svg.viewBox.baseVal[dimension] * this.scale));
    }
  }
}
