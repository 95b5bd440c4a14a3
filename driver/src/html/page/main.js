// The page as a whole: which function is shown, what is selected, and the keys.

const byId = id => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

class App {
  /** A `value` with its `owner` and `origin`, or an `origin`, a `block` or a `label`. */
  selection = {};
  /** The passes that the user has opened or closed, by name. */
  wishes = new Map();
  panes = [];

  constructor() {
    byId('title').textContent = index.title;
    this.links = index.functions.map(({ name, bytes, findings }, number) => {
      const link = element(byId('functions'), 'a', findings ? 'faulty' : '');
      Object.assign(link, { href: `#${number}`, title: name, tabIndex: -1 });
      element(link, 'bdi', '', name);
      element(link, 'small', '', findings ? `▲ ${findings}` : `${bytes} B`);
      return link;
    });
    const findings = index.functions.reduce((sum, it) => sum + it.findings, 0);
    const verdict = findings ? plural(findings, 'finding') : `${plural(this.links.length, 'function')} verified`;
    Object.assign(byId('verdict'), { textContent: verdict, disabled: !findings, onclick: () => this.nextFinding() });
    byId('theme').onclick = switchTheme;
    byId('show-keys').onclick = () => byId('keys').showModal();
    if (!this.links.length) return;

    byId('zoom-in').onclick = () => this.chart.zoomBy(2);
    byId('zoom-out').onclick = () => this.chart.zoomBy(1 / 2);
    byId('filter').oninput = ({ target }) => {
      for (const link of this.links) link.hidden = !link.title.toLowerCase().includes(target.value.toLowerCase());
    };
    addEventListener('keydown', event => this.press(event));
    const openLinked = () => {
      const number = parseInt(location.hash.slice(1));
      this.open(this.links[number] ? number : Math.max(0, index.functions.findIndex(it => it.findings)));
    };
    addEventListener('hashchange', openLinked);
    this.sizes = new ResizeObserver(() => this.panes.forEach(pane => pane.draw()));
    openLinked();
  }

  open(number) {
    if (number === this.number) return;
    const focused = this.panes.findIndex(pane => pane.scroller === document.activeElement);
    this.links[this.number]?.removeAttribute('aria-current');
    this.links[number].ariaCurrent = 'page';
    this.links[number].scrollIntoView({ block: 'nearest' });
    const { name, settings } = index.functions[number];
    document.title = `${name} · ${index.title}`;
    [byId('name').textContent, byId('settings').textContent] = [name, settings];
    Object.assign(this, { number, model: new Model(number), selection: {}, finding: -1 });

    this.sizes.disconnect();
    this.panes.forEach(pane => pane.scroller.remove());
    byId('passes').replaceChildren();
    this.passes = this.model.passes.map((pass, number) => this.addPass(pass, number));
    this.assembly = new AssemblyPane(this, byId('assembly'));
    this.chart = new Chart(this, byId('chart'));
    this.panes = [...this.passes.map(pass => pass.pane), this.assembly, this.chart];
    byId('findings').replaceChildren();
    this.model.findings.forEach(({ sentence }, finding) => {
      element(byId('findings'), 'button', '', `▲ ${finding + 1}: ${sentence}`).onclick = () => this.showFinding(finding);
    });
    for (const pane of this.panes) {
      this.sizes.observe(pane.scroller);
      pane.draw();
    }
    this.select({});
    if (this.model.findings.length) this.showFinding(0);
    if (document.activeElement !== byId('filter')) this.focus(this.panes[focused]);
  }

  /** Opens a function so that the browser's Back returns. */
  go(number) {
    location.hash = number;
    this.open(number);
  }

  openNamed(name) {
    const number = index.functions.findIndex(it => it.name === name);
    const isAnother = number >= 0 && number !== this.number;
    if (isAnother) this.go(number);
    return isAnother;
  }

  openNeighbour(direction) {
    const shown = this.links.flatMap((link, number) => (link.hidden ? [] : [number]));
    if (direction < 0) shown.reverse();
    if (shown.length) this.go(shown.find(number => (number - this.number) * direction > 0) ?? shown[0]);
  }

  focus(pane) {
    [pane, ...this.panes].find(it => it?.scroller.checkVisibility()).scroller.focus();
  }

  addPass({ name, rows, hasChanged }, number) {
    const section = element(byId('passes'), 'section', hasChanged ? 'pass' : 'pass same');
    const button = element(element(section, 'h2'), 'button', '', number ? `after ${name}` : name);
    element(button, 'span', 'hint', hasChanged ? plural(rows.length, 'line') : 'no change');
    const pass = { name, section, button, count: element(button, 'span', 'count') };
    pass.pane = new Pane(this, section, name, rows);
    Object.assign(button, { title: `Open or close (${number + 1})`, tabIndex: -1, onclick: () => this.toggle([pass]) });
    const last = this.model.passes.findLastIndex(it => it.hasChanged);
    button.ariaExpanded = this.wishes.get(name) ?? (number === 0 || number === last);
    return pass;
  }

  /** Opens these passes, or closes them if all are open. */
  toggle(passes) {
    const opens = passes.some(pass => pass.button.ariaExpanded === 'false');
    for (const pass of passes) {
      pass.button.ariaExpanded = opens;
      this.wishes.set(pass.name, opens);
    }
    for (const { pane } of passes) {
      pane.draw();
      pane.reveal();
    }
    passes[0].section.scrollIntoView({ inline: 'nearest', block: 'nearest' });
  }

  /** Every pane but that in which it was chosen scrolls to the selection. */
  select(choice, source) {
    const { value, origin, block, label, name } = choice;
    const hasValue = value !== undefined;
    this.selection = hasValue ? { value, owner: this.model.owner(value), origin: this.model.values.get(value)?.origin } : choice;
    document.body.classList.toggle('has-value', hasValue);
    for (const { pane, count } of this.passes) {
      count.textContent = (pane === source ? pane.hits().length : pane.reveal()) || '';
    }
    for (const pane of [this.assembly, this.chart]) if (pane !== source) pane.reveal();
    this.panes.forEach(pane => pane.paint());

    const [subject, words] =
      hasValue ? [this.model.name(value), this.model.describe(value)]
      : origin !== undefined ? [name ?? '', 'the lit lines come from one operation of the input']
      : block !== undefined ? [name, 'a block']
      : label !== undefined ? [label, 'an address · Enter goes there']
      : ['', 'Click a value, an operand or a bar to follow it everywhere. Press ? for the keys.'];
    byId('status').replaceChildren();
    element(byId('status'), 'bdi', hasValue ? this.model.colour(value) : '', subject);
    element(byId('status'), 'span', '', words);
  }

  showFinding(finding) {
    this.finding = finding;
    const { row } = this.model.findings[finding];
    if (row !== undefined) this.assembly.scrollTo(row, 4);
    this.assembly.visit(row);
  }

  nextFinding() {
    if (this.finding + 1 < this.model.findings.length) return this.showFinding(this.finding + 1);
    const faulty = index.functions.flatMap((it, number) => (it.findings ? [number] : []));
    if (!faulty.length) return;
    this.go(faulty.find(number => number > this.number) ?? faulty[0]);
    this.showFinding(0);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId('keys').open) return;
    const action = event.target === byId('filter') ? this.filterKeys()[event.key] : this.keys(event.target)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  filterKeys() {
    const Enter = () => {
      if (this.links[this.number].hidden) this.openNeighbour(1);
      this.focus();
    };
    return { Enter, Escape: () => this.focus(), ArrowDown: () => this.openNeighbour(1), ArrowUp: () => this.openNeighbour(-1) };
  }

  keys(target) {
    const focused = this.panes.find(pane => pane.scroller === target);
    const inPane = (method, argument) => () => {
      this.focus(focused);
      this.panes.find(pane => pane.scroller === document.activeElement)[method](argument);
    };
    const [down, right] = ['moveDown', 'moveRight'].map(method => steps => inPane(method, steps));
    return {
      ArrowDown: down(1), j: down(1), ArrowUp: down(-1), k: down(-1),
      PageDown: down(20), PageUp: down(-20), End: down(Infinity), Home: down(-Infinity),
      ArrowRight: right(1), l: right(1), ArrowLeft: right(-1), h: right(-1),
      n: inPane('moveToMention', 1), N: inPane('moveToMention', -1),
      Enter: focused && inPane('follow'),
      Escape: () => this.select({}),
      ']': () => this.openNeighbour(1), '[': () => this.openNeighbour(-1),
      '/': () => [byId('filter').focus(), byId('filter').select()],
      f: () => this.nextFinding(),
      a: () => this.toggle(this.passes),
      ...Object.fromEntries(this.passes.map((pass, number) => [number + 1, () => this.toggle([pass])])),
      '+': () => this.chart.zoomBy(2), '=': () => this.chart.zoomBy(2), '-': () => this.chart.zoomBy(1 / 2),
      t: switchTheme,
      '?': () => byId('keys').showModal(),
    };
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
}

new App();
