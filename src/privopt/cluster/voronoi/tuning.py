from types import SimpleNamespace
DEFAULTS=dict(skip=.3,cm=1.,cmin=.03,cmax=.3,p=32,q=16,P=8192,g0=.8,g1=.15,gd=.3,gs=1.,cnt=.2,kill=.4,iso=.3,amin=-4,over=3,aff=3.,last=2,grow=1.5,t0=1.,t1=1.7,reach=2.5,sig=3.,swaps=12,restarts=1,calm=.003,far=4,tail=1,cg=1.2,cmx=256,caff=3.,ck=16,cr=10,cgrow=3,cP=4096)
O=SimpleNamespace(**DEFAULTS)
