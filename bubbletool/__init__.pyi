from .api.coarsen import coarsen as coarsen
from .api.extract import extract as extract
from .api.extract import extract_all as extract_all
from .api.learn_rules import learn_rules as learn_rules
from .api.plot import plot as plot
from .api.predict import predict as predict
from .api.score import gather_scores as gather_scores
from .api.score import score as score
from .api.simulate_flow import simulate_flow as simulate_flow
from .api.simulate_raft import simulate_raft as simulate_raft
from .api.train_pinn import train_pinn as train_pinn
from .errors import InputError as InputError
from .errors import RunError as RunError
from .flow.readers import read_fields as read_fields
from .flow.writers import write_fields as write_fields
from .foam.table.columns import write_bubbles as write_bubbles
from .foam.table.reading import read_bubbles as read_bubbles
from .pinn.run_folder import load_run as load_run
from .rules.rule import load_rule as load_rule

__version__: str
